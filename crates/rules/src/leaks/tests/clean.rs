//! Seeded rows of a denormalised table of orders that hold nothing personal.

use cassmask_model::cql::Value;

use super::{
    people::{Dice, LANGUAGES},
    text,
};
use crate::text::checksum::Checksum;

const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Each cell with the name of its column.
pub fn row(dice: &mut Dice) -> Vec<(&'static str, Value)> {
    let language = &LANGUAGES[dice.below(LANGUAGES.len() as u64) as usize];
    let town = dice.pick(language.towns);
    let title = dice.pick(language.titles);
    let prose = format!(
        "{} {}",
        dice.pick(language.prose),
        dice.pick(language.prose)
    );
    let status = dice.pick("active|premium|In Progress|Credit Card|Not Provided|Deleted User|N/A");

    let millis = 1_600_000_000_000 + dice.below(200_000_000_000);
    let micros = millis * 1000 + dice.below(1000);
    let snowflake = (millis - 1_288_834_974_657) << 22 | dice.below(1 << 22);
    let time = dice.digits("202#-0N-1# 1#:3#:4#.###");
    let layout = dice.pick("ORD-202#-######|N#########|N##-#######-#######|4###############");
    let order = dice.digits(layout);
    let ean = Checksum::Ean.set(&dice.digits("4############")).unwrap();
    let price = dice.digits("N##.##");
    let ratio = dice.digits("0.################");
    let position = dice.digits("4#.########, -7#.########");
    let parcel = dice.digits("9400 #### #### #### #### ##");
    let version = dice.digits("#.1#.#");
    let host = dice.digits("10.1##.1##.1##");

    let id = dice.uuid();
    let file =
        dice.pick("logo@2x.png|icon@3x.webp|hero@1.5x.jpg|getty@tty1.service|font@bold.woff2");
    let package = format!("{}@{version}", dice.pick("pkg|react|@scope/tool|lodash"));
    let symbols = dice.bytes(120).into_iter();
    let base64: String = symbols
        .map(|byte| char::from(BASE64[usize::from(byte % 64)]))
        .collect();

    let document = serde_json::json!({
        "order_id": order, "title": title, "town": town, "sent": micros, "seen": millis / 1000,
        "event": snowflake, "ean": ean, "score": ratio, "note": prose, "image": file,
    });
    let log = format!(
        "{time} {host} GET /orders/{order}?t={millis}&r={} 200 {package}",
        dice.hex(8)
    );

    vec![
        ("city", text(town)),
        ("title", text(title)),
        ("status", text(status)),
        ("order_no", text(&order)),
        (
            "note",
            text(format!(
                "{prose} Order {order}: {title}, {price} EUR, {town}, {time}"
            )),
        ),
        ("label", text(format!("{title} {ean} {parcel}"))),
        ("doc", text(document.to_string())),
        ("log", text(log)),
        (
            "url",
            text(format!(
                "https://cdn.shop.com/{id}/{file}?v={version}&q=gift%20card"
            )),
        ),
        ("c1", text(millis.to_string())),
        ("c2", text(micros.to_string())),
        ("c3", text(snowflake.to_string())),
        ("c4", text(ean)),
        ("c5", text(position)),
        ("c6", text(id.to_string())),
        (
            "c7",
            text(format!(
                "{} {} {}",
                dice.hex(16),
                dice.hex(20),
                dice.hex(32)
            )),
        ),
        ("c8", text(base64)),
        ("c9", Value::int(micros)),
        ("c10", Value::int(snowflake)),
        ("c11", Value::int(dice.below(10_000_000_000))),
        ("c12", Value::Uuid(id)),
        ("c13", Value::Inet(host.parse().unwrap())),
        ("c14", Value::Blob(dice.bytes(16))),
        ("c15", Value::Blob(dice.bytes(1024))),
    ]
}
