//! The mask `retain_year`: draws another day of the same year.

use super::prelude::*;
use crate::masks::moment;

pub const DEFINITION: Definition = Definition {
    name: "retain_year",
    summary: "Gives another day of the same year.",
    takes: Takes::DATE,
    params: &[moment::DATE_FORMAT, moment::FORCE_CHANGE, SEED],
    example: Example {
        column: "date",
        params: "",
        input: "1985-12-10",
        output: "1985-07-30",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let force_change = args.flag("force_change");

    moment::redrawing(args, move |date, draw| {
        let first = moment::day_of(date.first_of_year());
        let last = moment::day_of(date.last_of_year());
        Some(moment::pick_day(draw, force_change, date, first, last))
    })
}
