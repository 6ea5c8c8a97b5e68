use jiff::civil::Date;

use super::prelude::*;
use crate::masks::moment;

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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let [year, month, day, force_change] =
        ["year", "month", "day", "force_change"].map(|it| args.flag(it));
    let (earliest, latest) = (args.integer("minimum_year")?, args.integer("maximum_year")?);
    if year && month && day {
        return args.refuse(
            "day",
            "all three parts are kept, so nothing is masked",
            "keep two at most",
        );
    }
    if earliest < 1 || earliest > latest || latest > 9999 {
        return args.refuse(
            "maximum_year",
            "there is no such range of years",
            "the two must ascend, from 1 to 9999",
        );
    }
    moment::redrawing(args, move |old, draw| {
        let mut part = |is_kept: bool, kept: i16, low: i64, high: i64| {
            if is_kept {
                kept
            } else {
                draw.between(low.into(), high.into()) as i16
            }
        };
        let mut last_resort = None;
        for _ in 0..TRIES {
            let first = Date::new(
                part(year, old.year(), earliest, latest),
                part(month, old.month().into(), 1, 12) as i8,
                1,
            )
            .ok()?;
            last_resort = Some(first.last_of_month());
            match first
                .with()
                .day(part(day, old.day().into(), 1, 31) as i8)
                .build()
            {
                Ok(new) if new != old || !force_change => return Some(moment::day_of(new)),
                _ => {}
            }
        }
        last_resort.map(moment::day_of)
    })
}
