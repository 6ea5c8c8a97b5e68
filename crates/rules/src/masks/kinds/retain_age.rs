//! The mask `retain_age`: draws another date of birth that gives the same age.

use cassmask_model::cql::temporal;
use jiff::{Span, civil::Date};

use super::prelude::*;
use crate::masks::moment;

pub const DEFINITION: Definition = Definition {
    name: "retain_age",
    summary: "Gives another date of birth with the same age in years on the day of the run.",
    takes: Takes::DATE,
    params: &[moment::DATE_FORMAT, moment::FORCE_CHANGE, SEED],
    example: Example {
        column: "date",
        params: "",
        input: "1985-12-10",
        output: "1985-07-06",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let today = temporal::to_civil(args.now())?.date();
    let force_change = args.flag("force_change");

    moment::redrawing(args, move |born, draw| {
        let age = age(born, today);
        let first = day_years_before(today, age + 1)? + 1;
        let last = day_years_before(today, age)?;
        Some(moment::pick_day(draw, force_change, born, first, last))
    })
}

fn age(born: Date, today: Date) -> i64 {
    let years = i64::from(today.year()) - i64::from(born.year());
    let is_before_birthday = (today.month(), today.day()) < (born.month(), born.day());
    if is_before_birthday { years - 1 } else { years }
}

fn day_years_before(today: Date, years: i64) -> Option<i128> {
    let span = Span::new().try_years(years).ok()?;
    let date = today.checked_sub(span).ok()?;
    Some(moment::day_of(date))
}
