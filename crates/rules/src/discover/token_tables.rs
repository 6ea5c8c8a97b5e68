//! Recognises the tables of sessions, codes and tokens, whose rows let their holder in.

use cassmask_model::cql::{CqlType, TableSchema};

use super::{kind::Kind, names::Words, vocabulary::GRANTS};

const TOKENS: &str = "token nonce otp cookie vcode reset challenge";
/// In their tables, a device's id is the token by which it is sent notifications.
const PUSH_SERVICES: [&str; 5] = ["push", "apns", "fcm", "gcm", "appledevice"];
const INVITATIONS: &str = "invitation invite";
/// Columns that a code for logging in has beside it, and a country's code has not.
const SIGNS_OF_GRANT: &str = "\
    retry attempt expire expired expiry expiration password token ip useragent revoked login auth redirecturi \
    lastactivity lastactive lastaccessed validuntil";

/// Whether the table's name, with its columns, says that it holds credentials that are handed out.
pub fn is_token_table(schema: &TableSchema) -> bool {
    let subject = Words::of(&schema.name.table).subject();
    let mut columns = schema.columns.iter().map(|column| Words::of(&column.name));
    let has_sign = columns.any(|column| column.has(SIGNS_OF_GRANT));
    let is_login_session = has_sign || schema.default_ttl > 0 || subject.has("auth login");

    subject.has(TOKENS)
        || subject.has(INVITATIONS)
        || (subject.has("code key link") && subject.has(GRANTS))
        || (subject.ends_with("code") && has_sign)
        || (subject.ends_with("session") && is_login_session)
}

/// Whether a column with a plain name, such as `code`, is its table's credential.
pub fn holds_token(schema: &TableSchema, position: usize) -> bool {
    let column = &schema.columns[position];
    let is_text = column.ty.is_text() || column.ty == CqlType::Blob;
    let is_uuid = matches!(column.ty, CqlType::Uuid | CqlType::TimeUuid);
    let name = Words::of(&column.name).joined();

    let table = Words::of(&schema.name.table).joined();
    let is_push_table = PUSH_SERVICES.iter().any(|service| table.contains(service));
    if is_push_table && matches!(name.as_str(), "deviceid" | "arn" | "endpoint") {
        return is_text;
    }

    let is_token = match name.as_str() {
        "code" => is_text || is_uuid || column.ty.is_integer(),
        "key" | "value" | "challenge" | "codechallenge" | "sery" => is_text,
        "id" | "sid" | "sessionid" | "tokenid" => {
            let subject = Words::of(&schema.name.table).subject();
            let is_own_id = column.is_key() || name == "sessionid";
            is_own_id && subject.ends_with("session token cookie")
        }
        _ => is_text && name.ends_with("hash"),
    };
    is_token && is_token_table(schema)
}

/// `secrets` are the positions of the columns that were judged to be credentials.
pub fn should_be_emptied(schema: &TableSchema, secrets: &[usize]) -> bool {
    if is_token_table(schema) {
        return !secrets.is_empty();
    }

    // A table that is looked up by a token alone is of no use once the token is masked.
    let is_keyed_by_secret = schema.partition_key().len() == 1 && secrets.contains(&0);
    is_keyed_by_secret && Words::of(&schema.columns[0].name).kind() == Some(Kind::Secret)
}
