use cassmask_model::cql::temporal;
use jiff::Span;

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
        let is_before_birthday = (today.month(), today.day()) < (born.month(), born.day());
        let age = i64::from(today.year()) - i64::from(born.year()) - i64::from(is_before_birthday);
        let years_ago = |years: i64| {
            today
                .checked_sub(Span::new().try_years(years).ok()?)
                .ok()
                .map(moment::day_of)
        };
        Some(moment::pick_day(
            draw,
            force_change,
            born,
            years_ago(age + 1)? + 1,
            years_ago(age)?,
        ))
    })
}
