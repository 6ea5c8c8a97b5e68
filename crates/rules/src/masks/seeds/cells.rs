//! Checks each cell of a seed file against the column that it may be written to.

use std::sync::LazyLock;

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, temporal},
};
use regex::Regex;

const ERROR_CODES: [&str; 16] = [
    "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#ERROR!", "#FIELD!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#N/D",
];
/// As milliseconds, smaller numbers are days in the early 1970s. They are seconds, or a
/// spreadsheet's day numbers.
const LEAST_MILLIS: u64 = 100_000_000_000;

static ROUNDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]([.,][0-9]{1,5})?E\+[0-9]{2}$"));
static GROUPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?[1-9][0-9]{0,2}\.000$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn is_error_code(cell: &str) -> bool {
    // A number that is too wide for its column is saved as a row of hashes.
    ERROR_CODES.contains(&cell) || (cell.len() >= 5 && cell.bytes().all(|byte| byte == b'#'))
}

/// Refuses a cell that is no value for any column.
pub fn check_is_value(cell: &str) -> Result<(), Finding> {
    if is_error_code(cell) {
        let message = format!("this cell holds the spreadsheet error {cell}");
        let hint = format!("put a value there, or add null_string: \"{cell}\" to `from_file`");
        return Err(Finding::error(message).hint(hint));
    }

    let is_not_text =
        |c: char| (c.is_control() && !c.is_whitespace()) || c == char::REPLACEMENT_CHARACTER;
    if cell.contains(is_not_text) {
        let finding = Finding::error("this cell has a character that is not text");
        return Err(finding.hint("remove it, and save the file as UTF-8"));
    }
    Ok(())
}

/// Refuses a cell that a column of this type cannot hold, or would misread.
pub fn check_fits(cell: &str, target: &CqlType) -> Result<(), Finding> {
    let refuse =
        |cause: String, fix: &str| Err(Finding::error(format!("this cell {cause}")).hint(fix));

    if cell.is_empty() && !target.is_text() && *target != CqlType::Blob {
        return refuse(
            format!("is empty, which is no {target}"),
            "fill it in, or add null_string: \"\" to `from_file`",
        );
    }

    let integer = cell.parse::<i64>().ok();
    let is_plain_number = match target {
        CqlType::Date => temporal::is_stray_day_number(cell),
        CqlType::Timestamp => integer.is_some_and(|millis| millis.unsigned_abs() < LEAST_MILLIS),
        CqlType::Time => integer.is_some_and(|nanos| nanos % 1_000_000 != 0),
        _ => false,
    };
    if is_plain_number {
        return refuse(
            format!("is a plain number, and not a {target}"),
            spelling(target),
        );
    }

    if (target.is_integer() || target.is_text()) && ROUNDED.is_match(cell) {
        return refuse(
            "is a long number that a spreadsheet has rounded".into(),
            "write out all of its digits",
        );
    }
    if target.is_integer() && GROUPED.is_match(cell) {
        return refuse(
            "has a point that may separate thousands".into(),
            spelling(target),
        );
    }

    match Value::Text(cell.into()).encode(target) {
        Ok(_) => Ok(()),
        Err(error) if target.is_number() && cell.contains(',') => {
            refuse(format!("has a comma, and so is {error}"), spelling(target))
        }
        Err(error) => refuse(format!("is {error}"), spelling(target)),
    }
}

fn spelling(target: &CqlType) -> &'static str {
    match target {
        CqlType::Date => "write it like 1990-03-04",
        CqlType::Timestamp => "write it like 1990-03-04 08:30:00Z",
        CqlType::Time => "write it like 08:30:00",
        CqlType::Boolean => "write true or false",
        CqlType::Decimal | CqlType::Float | CqlType::Double => {
            "write it like 1200.50, with no unit and no separator of thousands"
        }
        _ if target.is_integer() => "write a whole number that fits the column, like 1200",
        _ => "write a value of the column's type, or remove the row",
    }
}
