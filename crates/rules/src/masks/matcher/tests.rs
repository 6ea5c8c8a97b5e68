//! Each matcher finds the ordinary spellings of a thing, and nothing else.

use cassmask_model::testing::seeded;
use proptest::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::masks::example::{SECRET, Trial};

/// Replaces each match by `_`.
fn blanking(matchers: &str) -> Trial {
    let masks = format!(
        "{{type: unstructured_text, matchers: {matchers}, masks: [{{label: X, masks: [{{type: \
         from_fixed, value: _}}]}}]}}"
    );
    let staff = "id,name\n1,René\n2,Ann\n3,Ann Lee\n4,\n";
    Trial::with_file(SECRET, "text", &masks, ("staff.csv", staff.as_bytes())).unwrap()
}

fn without_name(name: &str, text: &str) -> String {
    blanking("{context_sources: [{label: X, column: name}]}")
        .named(name)
        .run(1, text)
        .unwrap()
}

#[test]
fn a_name_is_found_in_every_ordinary_spelling() {
    for (name, text, masked) in [
        (
            "Ada Byron",
            "to Ada\nByron, ADA \r\n  BYRON, Ada\u{a0}Byron",
            "to _, _, _",
        ),
        (
            "Ada Byron",
            "ada.byron@x, Ada_Byron, AdaByron, Ada By-\nron, Ada By\u{ad}ron",
            "_@x, _, _, _, _",
        ),
        (
            "Ada Byron",
            "Ａｄａ Ｂｙｒｏｎ, Ada Byron's, Ada Byron²",
            "_, _'s, _²",
        ),
        ("José", "Jose\u{301}, JOSÉ, Jose.", "_, _, _."),
        ("Jose\u{301}", "José!", "_!"),
        ("Nguyễn", "Nguye\u{302}\u{303}n", "_"),
        ("Strauß", "STRAUSS STRAUẞ", "_ _"),
        ("Οδυσσέας", "ΟΔΥΣΣΕΑΣ", "_"),
        ("İlkay Işık", "ilkay IŞIK", "_"),
        ("O'Brien", "O’Brien", "_"),
        (
            "Anne-Marie",
            "Anne Marie, Anne–Marie, Anne-\nMarie",
            "_, _, _",
        ),
        ("Ada Jr.", "Ada Jr. and Ada Jr", "_ and _"),
        ("محمد", "مُحَمَّد", "_"),
        ("李小龙", "我是李小\n龙的朋友", "我是_的朋友"),
        ("Ada", "我是Ada的朋友", "我是_的朋友"),
        ("김민준", "김민준은", "_은"),
        (
            "(555) 010-0199",
            "(555) 010-0199, 555.010.0199, 5550100199",
            "_, _, _",
        ),
    ] {
        assert_eq!(without_name(name, text), masked, "{name}");
    }
}

#[test]
fn a_name_is_found_only_as_whole_words() {
    for (name, text) in [
        ("René", "Renée Rene\u{301}e Irené"),
        ("Ren", "René Rene\u{301}"),
        ("Émile", "Lémile"),
        ("Анна", "Жанна Аннам"),
        ("Νίκος", "Ανίκος"),
        ("علي", "عليكم"),
        ("राम", "रामा रामायण"),
        ("하", "한"),
        ("か", "が か\u{3099}"),
        ("Theo", "the o"),
        ("1.5", "15"),
        ("-", "a - b"),
        ("", "Ada"),
    ] {
        assert_eq!(without_name(name, text), text, "{name}");
    }
}

#[test]
fn each_matcher_finds_what_it_should() {
    let card = "{checksum: [{label: X, type: credit_card}]}";
    let iban = "{checksum: [{label: X, type: iban}]}";
    for (matchers, text, masked) in [
        (card, "4111.1111.1111.1111, 4111/1111/1111/1111.", "_, _."),
        (
            card,
            "4111 1111\r\n  1111 1111; 4111  1111 - 1111\t1111",
            "_; _",
        ),
        (
            card,
            "4111\u{a0}1111\u{2009}1111–1111, ４１１１１１１１１１１１１１１１",
            "_, _",
        ),
        (
            card,
            "3782.822463.10005, 2223003122003222, 6011111111111117, 30569309025904",
            "_, _, _, _",
        ),
        (
            card,
            "at 1748503543012 or 0000000000000000",
            "at 1748503543012 or 0000000000000000",
        ),
        (
            card,
            "4.111111111111111 41.11 11.11 11.11 11.11",
            "4.111111111111111 41.11 11.11 11.11 11.11",
        ),
        (
            "{checksum: [{label: X, type: luhn}]}",
            "79927398713, 4111.1111.1111.1111, 1234.5674",
            "_, _, 1234.5674",
        ),
        (
            iban,
            "gb82 west 1234 5698 7654 32, GB82 WEST 1234\n5698 7654 32",
            "_, _",
        ),
        (
            "{regex: [{label: X, pattern: 'José|Zoe\u{308}'}]}",
            "Jose\u{301}, José, Zoë!",
            "_, _, _!",
        ),
        (
            "{context_sources: [{label: X, column: name, case_sensitive: true}]}",
            "Ada\nByron ADA BYRON",
            "_ ADA BYRON",
        ),
        (
            "{seed_files: [{label: X, seed_file: staff.csv, seed_column: name}]}",
            "RENÉ, Renée, Ann\nLee, Ann Leeds, Anna",
            "_, Renée, _, _ Leeds, Anna",
        ),
        (
            "{seed_files: [{label: X, seed_file: first_names.csv, case_sensitive: true}]}",
            "to Kelvin, in kelvin",
            "to _, in kelvin",
        ),
    ] {
        assert_eq!(
            blanking(matchers).run(1, text).unwrap(),
            masked,
            "{matchers}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_name_is_found_in_each_unicode_form_and_case(
        name in "[a-zà-öø-ÿα-ωа-я가-힣ぁ-ゖ]{1,6}( [a-zā-ľŁ-ž]{1,6})?",
    ) {
        let spellings = [
            name.nfd().collect(),
            name.nfkc().collect(),
            name.to_uppercase(),
            name.replace(' ', "\n"),
        ];
        for spelling in spellings {
            prop_assert_eq!(without_name(&name, &format!("<{spelling}>")), "<_>");
        }
    }

    #[test]
    fn any_text_is_found_in_itself(text in "a\\PC{0,8}a") {
        prop_assert_eq!(without_name(&text, &text), "_");
    }
}
