//! What is concluded from names, and from the tables that they are in.

use super::{propose, sample};
use crate::discover::Verdict;

/// The columns that do not get the verdict `harmless`, with the same rows in each table.
fn flagged(tables: &[(&str, &str)], rows: &[&str]) -> String {
    let samples = tables.iter().map(|(name, columns)| {
        let columns = format!("*id int; {columns}");
        sample(name, &columns, rows)
    });
    let mut columns = propose("shop", &samples.collect::<Vec<_>>(), None).columns;
    columns.retain(|column| column.verdict != Verdict::Harmless);

    let names: Vec<String> = columns.into_iter().map(|found| found.column).collect();
    names.join(" ")
}

#[test]
fn a_name_is_judged_with_its_table() {
    // A table, its columns, and those that are flagged.
    for (table, columns, expected) in [
        (
            "t",
            "passengerfullname text; postage int",
            "passengerfullname",
        ),
        (
            "t",
            "ptoken text; s3secretkey text; token_type text",
            "ptoken s3secretkey",
        ),
        (
            "clientes",
            "nombre text; fecha_nacimiento date; estado text",
            "nombre fecha_nacimiento",
        ),
        ("sucursales", "nombre text; direccion text", ""),
        (
            "retailer_profiles",
            "user_id int; city text; license_number text",
            "",
        ),
        (
            "driver_profiles",
            "city text; license_number text",
            "city license_number",
        ),
        (
            "patients",
            "name text; weight int; blood_type text",
            "name weight blood_type",
        ),
        ("parcels", "sender_name text; weight int", "sender_name"),
        (
            "restaurant_orders",
            "delivery_address text",
            "delivery_address",
        ),
        ("phones", "number bigint", "number"),
        ("reviews", "name text; hotel_name text", "name"),
        ("books", "title text; author text", ""),
        (
            "posts",
            "title text; author text; avatar text",
            "title author avatar",
        ),
    ] {
        assert_eq!(flagged(&[(table, columns)], &[]), expected, "{table}");
    }
}

#[test]
fn unexplained_text_of_a_person_is_flagged_unless_it_repeats() {
    let users = [("users", "email text; kennitala text")];

    assert_eq!(flagged(&users, &[]), "email kennitala");
    assert_eq!(
        flagged(&users, &["1|a@mail.test|1201743399"]),
        "email kennitala"
    );
    assert_eq!(flagged(&users, &["1|a@mail.test|gold"; 8]), "email");
}

#[test]
fn a_copy_of_a_personal_column_is_personal() {
    let visits = ("visits", "farrier_name text; horse_name text");
    let farriers = ("farriers", "name text; phone text");

    assert_eq!(flagged(&[visits], &[]), "");
    assert_eq!(flagged(&[visits, farriers], &[]), "farrier_name name phone");
}
