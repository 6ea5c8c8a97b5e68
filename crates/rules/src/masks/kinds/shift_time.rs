//! The mask `shift_time`: moves every time into the past by the same number of weeks.

use cassmask_model::cql::temporal::DAY;
use uuid::Uuid;

use super::{imitate_uuid::spell_like, prelude::*};
use crate::masks::{
    draw::Draw,
    moment::{self, Format},
    permutation::Permutation,
};

pub const DEFINITION: Definition = Definition {
    name: "shift_time",
    summary: "Moves dates, timestamps and timeuuids into the past by one offset of 4 to 260 whole \
              weeks, which the secret and the seed decide. The offset is the same in every column, \
              so order, intervals, weekdays and buckets of a day or a week hold. Buckets of a month \
              or a year do not. It is one-to-one, and fit for keys.\n\n\
              A timeuuid keeps its clock sequence, and its node is replaced. So only timeuuids that \
              have both the same time and the same clock sequence may change their order.\n\n\
              Kept write times reveal the offset: a row's write time is usually close to the time \
              that it holds. So does any one date that a reader knows, or that is left unmasked. \
              For a date of birth, use `imitate_date` or `retain_age`.",
    takes: Takes {
        words: "a date, a timestamp, a timeuuid, or text or an integer that holds one",
        test: |ty| {
            use CqlType::{Date, TimeUuid, Timestamp, Uuid};
            ty.is_text() || ty.is_integer() || matches!(ty, Date | Timestamp | TimeUuid | Uuid)
        },
    },
    params: &[
        moment::DATE_FORMAT,
        Param::optional(
            "unit",
            Shape::OneOf(&["days", "seconds", "milliseconds", "microseconds"]),
            "For integers: what they count. An integer such as 20240131 needs `date_format` \
             instead.",
        ),
        SEED,
    ],
    example: Example {
        column: "date",
        params: "",
        input: "2024-01-31",
        output: "2021-01-06",
    },
    bind,
};

const LEAST_WEEKS: i128 = 4;
const MOST_WEEKS: i128 = 260;
/// A timeuuid counts in steps of 100 nanoseconds.
const TICKS_IN_A_DAY: u64 = DAY as u64 * 10_000;
const NODE_BITS: u128 = (1 << 48) - 1;

const NO_TIMEUUID: MaskError =
    MaskError::Unfit("`shift_time` met a UUID that is no timeuuid; use `imitate_uuid`");
const NO_UNIT: MaskError =
    MaskError::Unfit("`shift_time` met a number, and has no `unit` or `date_format`");
const TOO_EARLY: MaskError = MaskError::Unfit("a time is too early to be moved into the past");

struct Shift {
    days: i64,
    format: Format,
    /// How many of an integer's units make a day.
    units_in_a_day: Option<i64>,
    nodes: Permutation,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let format = Format::bind(args)?;
    let units_in_a_day = args.word("unit").map(|unit| match unit {
        "days" => 1,
        "seconds" => DAY / 1000,
        "milliseconds" => DAY,
        _ => DAY * 1000,
    });

    if units_in_a_day.is_some() && format.is_given() {
        let message = "`unit` and `date_format` exclude each other";
        return args.refuse("unit", message, "remove one of them");
    }
    if args.input_is(CqlType::is_integer) && units_in_a_day.is_none() && !format.is_given() {
        let hint = "add `unit: seconds` or the like, or `date_format: '%Y%m%d'`";
        return args.refuse(
            "type",
            "`shift_time` cannot tell what time an integer is",
            hint,
        );
    }

    let weeks = Draw::new(&args.key(), 0, &[]).between(LEAST_WEEKS, MOST_WEEKS);
    let shift = Shift {
        days: 7 * weeks as i64,
        format,
        units_in_a_day,
        nodes: Permutation::new(args.key_for("nodes")),
    };

    let mask = Mask::transformer(move |value, _| shift.apply(&value));
    Some(mask.with_one_to_one(true))
}

impl Shift {
    fn apply(&self, value: &Value) -> Result<Value, MaskError> {
        match value {
            Value::Uuid(id) => self.move_timeuuid(*id).map(Value::Uuid),
            Value::Date(_) | Value::Timestamp(_) => self.move_moment(value),
            _ if self.format.is_given() => self.move_moment(value),
            Value::Int(count) => Ok(Value::Int(count - self.in_units()?)),
            Value::Text(text) => self.move_text(text, value),
            _ => Err(MaskError::Unfit("`shift_time` met a value that is no time")),
        }
    }

    fn in_units(&self) -> Result<i64, MaskError> {
        Ok(self.days * self.units_in_a_day.ok_or(NO_UNIT)?)
    }

    fn move_text(&self, text: &str, value: &Value) -> Result<Value, MaskError> {
        if let Ok(id) = Uuid::try_parse(text) {
            return Ok(Value::Text(spell_like(text, self.move_timeuuid(id)?)));
        }

        if self.units_in_a_day.is_some()
            && let Ok(count) = text.parse::<i64>()
        {
            let moved = count.checked_sub(self.in_units()?).ok_or(TOO_EARLY)?;
            return Ok(Value::Text(moved.to_string()));
        }
        self.move_moment(value)
    }

    fn move_moment(&self, value: &Value) -> Result<Value, MaskError> {
        let moment = self.format.read(value)?;
        let local = moment.local.checked_sub(self.days * DAY).ok_or(TOO_EARLY)?;
        let nanos = moment.layout.as_ref().map_or(0, |layout| layout.nanos);
        self.format.write(&moment, local, nanos)
    }

    fn move_timeuuid(&self, id: Uuid) -> Result<Uuid, MaskError> {
        if id.get_version_num() != 1 {
            return Err(NO_TIMEUUID);
        }

        let (low, middle, high, _) = id.as_fields();
        let ticks = u64::from(high & 0x0fff) << 48 | u64::from(middle) << 32 | u64::from(low);
        let offset = self.days as u64 * TICKS_IN_A_DAY;
        let ticks = ticks.checked_sub(offset).ok_or(TOO_EARLY)?;

        // The time chooses the permutation, so the timeuuids of one node have nothing in common.
        let bits = id.as_u128();
        let node = self
            .nodes
            .derange(bits & NODE_BITS, NODE_BITS + 1, bits & !NODE_BITS);
        let clock_and_node = (bits & !NODE_BITS | node) as u64;

        let version_and_high = 0x1000 | (ticks >> 48) as u16;
        Ok(Uuid::from_fields(
            ticks as u32,
            (ticks >> 32) as u16,
            version_and_high,
            &clock_and_node.to_be_bytes(),
        ))
    }
}
