//! Seed files as people save them, and the mistakes that they leave in them.

use std::collections::BTreeSet;

use cassmask_model::Finding;

use super::Seeds;
use crate::masks::{
    example::{SECRET, Trial},
    lists,
};

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}id\tcity\r\n1\tKöln\r\n2\tA, B\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();

    for saved in [
        "id,city\n1,Köln\n2,\"A, B\"\n".as_bytes(),
        "\u{feff}ID, City \r\n1, Köln\r\n,\r\n\r\n2,\"A, B\",,".as_bytes(),
        "sep=;\nid;city\n1;Köln\n2;A, B\n".as_bytes(),
        "Cities, by id\n\nid;city\r1;Köln\r2;A, B\r".as_bytes(),
        "city\nKöln\n\"A, B\"\n".as_bytes(),
        "# made by hand\n# in May\ncity\nKöln\n\"A, B\"\n".as_bytes(),
        "```csv\nid,city\n1,Köln\n2,\"A, B\"\n```\n".as_bytes(),
        &utf16,
    ] {
        let seeds = Seeds::parse("f.csv", saved, Some("city"), None).unwrap();
        assert_eq!(seeds.values, ["Köln", "A, B"]);
    }
}

#[test]
fn a_file_of_one_column_gives_its_values_alone() {
    for (saved, values) in [
        ("name\nAda\nBo\n", ["Ada", "Bo"]),
        ("First Name\n\nAda\n\nBo\n\n", ["Ada", "Bo"]),
        ("Vorname\nAda\nBo", ["Ada", "Bo"]),
        ("name\nfirst\nsecond\n", ["first", "second"]),
        ("sep=,\r\nname\r\nAda\r\nBo\r\n", ["Ada", "Bo"]),
        ("```\nsep=;\nname\nAda\nBo\n```", ["Ada", "Bo"]),
        ("name\nAda\nBo\n\u{1a}", ["Ada", "Bo"]),
        (
            "company\nTotal Energies\n\"Total\"\n",
            ["Total Energies", "Total"],
        ),
        ("colour\n#ff0000\n#abcdef\n", ["#ff0000", "#abcdef"]),
        (
            "street\n#12 Mill Lane\nMain Street\n",
            ["#12 Mill Lane", "Main Street"],
        ),
    ] {
        let seeds = Seeds::parse("f.csv", saved.as_bytes(), None, None).unwrap();
        assert_eq!(seeds.values, values, "{saved}");
    }
}

#[test]
fn headers_and_filter_values_match_in_either_unicode_form() {
    let saved = "pre\u{301}nom,ville\nAda,Oslo\nBo,Ko\u{308}ln\n";
    let seeds = Seeds::parse("f.csv", saved.as_bytes(), Some("Prénom"), Some("ville")).unwrap();

    assert_eq!(seeds.rows_with("KÖLN "), Some(&[1][..]));
}

#[test]
fn what_is_ambiguous_is_named() {
    for (saved, column, message) in [
        (
            "id,city\n1,A, B\n",
            Some("city"),
            "does not fit the header's 2 columns\n  --> f.csv:2",
        ),
        ("id,city\n1,x\n", Some("citty"), "did you mean `city`?"),
        (
            "id,city\n1,x\n",
            None,
            "name one in `seed_column`: id, city",
        ),
        ("city\n", None, "no values under `city`"),
        ("\n", None, "f.csv is empty"),
        ("id,city\n1,\n", Some("city"), "no values under `city`"),
        (
            "id,city\r\n1,x\r\n\r\nchecked\r\n2,y",
            Some("id"),
            "ends before the column `city`\n  --> f.csv:4",
        ),
        ("name\nAda\n\"Bo\nCy\n", None, "not closed\n  --> f.csv:3"),
        (
            "id,city\n1, \"x\"\n",
            Some("city"),
            "opening quote, which makes the quotes part of the value\n  --> f.csv:2",
        ),
        (
            "Our staff\nname\nAda\n",
            None,
            "not the header\n  --> f.csv:1",
        ),
        ("Names\nname\nAda\n", None, "not the header\n  --> f.csv:1"),
        (
            "Mitarbeiter\n\nVorname\nAda\n",
            None,
            "not the header\n  --> f.csv:1",
        ),
        (
            "Mitarbeiter\nvorname\nAda\nBo\n",
            None,
            "not the header\n  --> f.csv:1",
        ),
        (
            "\nExport 2026\nVorname\nAda\n",
            None,
            "not the header\n  --> f.csv:2",
        ),
        (
            "# staff\nVorname\nAda\n",
            None,
            "not the header\n  --> f.csv:1",
        ),
        (
            "Name\n\nname\nAda\n",
            Some("name"),
            "the header again, and not like a value\n  --> f.csv:3",
        ),
        (
            "name\nAda\n# Bo has left\nCy\n",
            None,
            "a comment, and not like a value\n  --> f.csv:3",
        ),
        (
            "name\nAda\n# the \"old\" ones\nCy\n",
            None,
            "a comment, and not like a value\n  --> f.csv:3",
        ),
        (
            "name,pay\nAda,1\nSum,\"1,0\"\n",
            Some("name"),
            "a total, and not like a value\n  --> f.csv:3",
        ),
        (
            "id,name\n1,Ada\n2,Total\n",
            Some("name"),
            "a total, and not like a value\n  --> f.csv:3",
        ),
        (
            "name\nAda\n#Bo\nCy\n",
            None,
            "a comment, and not like a value\n  --> f.csv:3",
        ),
        (
            "id,name\n1,Ada\n// 2,Bo\n",
            Some("name"),
            "a comment, and not like a value\n  --> f.csv:3",
        ),
        (
            "name\n----\nAda\n",
            None,
            "a ruled line, and not like a value\n  --> f.csv:2",
        ),
        (
            "Here:\n```\nname\nAda\n```\n",
            Some("name"),
            "a ruled line, and not like a value\n  --> f.csv:5",
        ),
        (
            "sep=,\nname\nAda\nTotal\n",
            None,
            "a total, and not like a value\n  --> f.csv:4",
        ),
        (
            "name,pay\rAda,1\rGRAND TOTAL:,1\r",
            Some("pay"),
            "a total, and not like a value\n  --> f.csv:3",
        ),
        (
            "\"name\"\n\"Ada\"\n\"Total\"\n",
            None,
            "a total, and not like a value\n  --> f.csv:3",
        ),
        (
            "name\nAda\n\n(1 rows)\n",
            None,
            "a total, and not like a value\n  --> f.csv:4",
        ),
        (
            "name\nAda\n\nFor internal use only\n",
            None,
            "a footer, and not like a value\n  --> f.csv:4",
        ),
    ] {
        let finding = Seeds::parse("f.csv", saved.as_bytes(), column, None)
            .err()
            .map(|finding| finding.to_string());
        assert!(
            finding
                .as_ref()
                .is_some_and(|finding| finding.contains(message)),
            "{saved}: {finding:?}"
        );
    }
}

/// Binds a file whose third line has this cell.
fn with_cell(ty: &str, good: &str, cell: &str, more: &str) -> Result<Trial, Vec<Finding>> {
    let saved = format!("id;v\n1;{good}\n2;{cell}\n");
    let masks = format!("[{{type: from_file, seed_file: seeds.csv, seed_column: v{more}}}]");
    Trial::with_file(SECRET, ty, &masks, ("seeds.csv", saved.as_bytes()))
}

#[test]
fn a_cell_that_would_be_misread_is_refused_with_its_line() {
    for (ty, good, cell, cause) in [
        (
            "date",
            "1990-03-04",
            "32936",
            "a plain number, and not a date",
        ),
        (
            "date",
            "1990-03-04",
            "19900304",
            "a plain number, and not a date",
        ),
        ("date", "1990-03-04", "04/03/1990", "not a valid date"),
        (
            "timestamp",
            "636539400000",
            "32936",
            "a plain number, and not a timestamp",
        ),
        (
            "timestamp",
            "1990-03-04 08:30",
            "636539400",
            "a plain number, and not a timestamp",
        ),
        ("time", "08:30:00", "830", "a plain number, and not a time"),
        ("decimal", "1.50", "", "is empty, which is no decimal"),
        ("boolean", "TRUE", "", "is empty, which is no boolean"),
        ("decimal", "1.50", "1200,50", "has a comma"),
        ("decimal", "1.50", "#N/A", "the spreadsheet error #N/A"),
        ("text", "Ada", "#REF!", "the spreadsheet error #REF!"),
        ("text", "Ada", "A\0d\0a", "not text"),
        ("bigint", "1", "4.11111E+15", "a spreadsheet has rounded"),
        ("int", "7.0", "1.000", "may separate thousands"),
        ("tinyint", "1", "128", "out of range for tinyint"),
        ("double", "1e308", "9e308", "out of range for double"),
    ] {
        let findings = with_cell(ty, good, cell, "")
            .err()
            .unwrap_or_else(|| panic!("{ty} took {cell}"));
        assert!(findings[0].message.contains(cause), "{}", findings[0]);
        assert_eq!(
            findings[0].place.as_deref(),
            Some("seeds.csv:3"),
            "{}",
            findings[0]
        );
    }
}

#[test]
fn null_string_settles_an_empty_or_failed_cell() {
    for cell in ["", "#N/A"] {
        let trial =
            with_cell("decimal", "1.50", cell, &format!(", null_string: '{cell}'")).unwrap();
        let drawn: BTreeSet<_> = (0..40).map(|row| trial.run(row, "9").unwrap()).collect();
        assert_eq!(Vec::from_iter(drawn), ["1.50", "null"]);
    }
}

#[test]
fn every_built_in_column_is_all_data() {
    for file in lists::NAMES {
        let text = lists::built_in(file).unwrap();
        for column in text.lines().next().unwrap().split(',') {
            let masks = format!("{{type: from_file, seed_file: {file}, seed_column: {column}}}");
            assert_eq!(Trial::new(SECRET, "text", &masks).err(), None);
        }
    }
}
