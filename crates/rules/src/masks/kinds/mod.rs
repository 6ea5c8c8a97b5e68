//! The registry of masks.

use super::Definition;

/// What every mask's file needs.
mod prelude {
    pub(super) use crate::{
        masks::{
            Args, Context, Definition, Example, Mask, MaskError, Takes, constant,
            definition::{MASKS, SEED},
            effect::Effect,
        },
        yaml::{Node, Param, Shape},
    };
    pub(super) use cassmask_model::cql::{CqlType, Value};
}

mod chain;
mod concat;
mod credit_card;
mod digest;
mod do_nothing;
mod email;
mod from_blob;
mod from_choices;
mod from_column;
mod from_file;
mod from_fixed;
mod from_format_string;
mod from_json_path;
mod from_random_boolean;
mod from_random_date;
mod from_random_datetime;
mod from_random_number;
mod from_random_text;
mod from_random_vector;
mod iban;
mod imitate;
mod imitate_date;
mod imitate_inet;
mod imitate_unique;
mod imitate_uuid;
mod in_blob;
mod json;
mod map_keys;
mod name;
mod numeric_bucket;
mod phone;
mod replace_regex;
mod replace_substring;
mod retain_age;
mod retain_date_component;
mod retain_year;
mod scrub;
mod set_checksum;
mod shift_time;
mod social_security_number;
mod take_substring;
mod transform_case;
mod typecast;
mod unstructured_text;

pub(crate) use self::{email::find_tag, iban::compact_iban, phone::national_number};

/// Other names that the ruleset language has for a mask. They give the same values as the mask
/// itself.
pub const ALIASES: &[(&str, &str)] = &[
    ("from_unique_imitate", "imitate_unique"),
    ("substitute", "imitate"),
];

pub const ALL: &[Definition] = &[
    chain::DEFINITION,
    concat::DEFINITION,
    credit_card::DEFINITION,
    digest::DEFINITION,
    do_nothing::DEFINITION,
    email::DEFINITION,
    from_blob::DEFINITION,
    from_choices::DEFINITION,
    from_column::DEFINITION,
    from_file::DEFINITION,
    from_fixed::DEFINITION,
    from_format_string::DEFINITION,
    from_json_path::DEFINITION,
    from_random_boolean::DEFINITION,
    from_random_date::DEFINITION,
    from_random_datetime::DEFINITION,
    from_random_number::DEFINITION,
    from_random_text::DEFINITION,
    from_random_vector::DEFINITION,
    iban::DEFINITION,
    imitate::DEFINITION,
    imitate_date::DEFINITION,
    imitate_inet::DEFINITION,
    imitate_unique::DEFINITION,
    imitate_uuid::DEFINITION,
    in_blob::DEFINITION,
    json::DEFINITION,
    map_keys::DEFINITION,
    name::DEFINITION,
    numeric_bucket::DEFINITION,
    phone::DEFINITION,
    replace_regex::DEFINITION,
    replace_substring::DEFINITION,
    retain_age::DEFINITION,
    retain_date_component::DEFINITION,
    retain_year::DEFINITION,
    scrub::DEFINITION,
    set_checksum::DEFINITION,
    shift_time::DEFINITION,
    social_security_number::DEFINITION,
    take_substring::DEFINITION,
    transform_case::DEFINITION,
    typecast::DEFINITION,
    unstructured_text::DEFINITION,
];
