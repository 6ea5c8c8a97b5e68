//! The mask `retain_date_component`: keeps some of a date's year, month and day.

use jiff::civil::Date;

use super::prelude::*;
use crate::masks::{draw::Draw, moment};

pub const DEFINITION: Definition = Definition {
    name: "retain_date_component",
    summary: "Keeps the chosen parts of a date, and draws the others.",
    takes: Takes::DATE,
    params: &[
        Param::or("year", Shape::Flag, "false", "Keep the year."),
        Param::or("month", Shape::Flag, "false", "Keep the month."),
        Param::or("day", Shape::Flag, "false", "Keep the day of the month."),
        Param::or(
            "minimum_year",
            Shape::Integer,
            "1930",
            "The earliest year to draw.",
        ),
        Param::or(
            "maximum_year",
            Shape::Integer,
            "2020",
            "The latest year to draw.",
        ),
        moment::DATE_FORMAT,
        moment::FORCE_CHANGE,
        SEED,
    ],
    example: Example {
        column: "date",
        params: "year: true, month: true",
        input: "1985-12-10",
        output: "1985-12-08",
    },
    bind,
};

/// Not every month has the kept day. If none in the range does, the month's last day stands in.
const TRIES: usize = 200;

struct Settings {
    keeps_year: bool,
    keeps_month: bool,
    keeps_day: bool,
    force_change: bool,
    earliest_year: i64,
    latest_year: i64,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let settings = Settings {
        keeps_year: args.flag("year"),
        keeps_month: args.flag("month"),
        keeps_day: args.flag("day"),
        force_change: args.flag("force_change"),
        earliest_year: args.integer("minimum_year")?,
        latest_year: args.integer("maximum_year")?,
    };

    if settings.keeps_year && settings.keeps_month && settings.keeps_day {
        return args.refuse(
            "day",
            "all three parts are kept, so nothing is masked",
            "keep two at most",
        );
    }
    if ![1, settings.earliest_year, settings.latest_year, 9999].is_sorted() {
        return args.refuse(
            "maximum_year",
            "there is no such range of years",
            "the two must ascend, from 1 to 9999",
        );
    }

    moment::redrawing(args, move |old, draw| {
        settings.redraw(old, draw).map(moment::day_of)
    })
}

impl Settings {
    fn redraw(&self, old: Date, draw: &mut Draw) -> Option<Date> {
        let mut last_resort = None;
        for _ in 0..TRIES {
            let month_start = self.draw_month(old, draw)?;
            let day = if self.keeps_day {
                old.day()
            } else {
                draw.between(1, 31) as i8
            };

            if let Ok(new) = month_start.with().day(day).build()
                && (new != old || !self.force_change)
            {
                return Some(new);
            }
            last_resort = Some(month_start.last_of_month());
        }

        // With a range of one year, the kept month and day leave no other date to draw.
        if self.force_change && last_resort == Some(old) {
            return old.yesterday().ok();
        }
        last_resort
    }

    /// The first day of the month that the new date lies in.
    fn draw_month(&self, old: Date, draw: &mut Draw) -> Option<Date> {
        let year = if self.keeps_year {
            old.year()
        } else {
            draw.between(self.earliest_year.into(), self.latest_year.into()) as i16
        };
        let month = if self.keeps_month {
            old.month()
        } else {
            draw.between(1, 12) as i8
        };

        Date::new(year, month, 1).ok()
    }
}
