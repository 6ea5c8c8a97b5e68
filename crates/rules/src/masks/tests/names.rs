//! What `name`, and `email` with `style: name`, promise.

use std::collections::BTreeSet;

use cassmask_model::testing::seeded;
use proptest::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::{masked, trial};
use crate::masks::lists::people::{PEOPLE, Script, Sort, fold};

const NAME: &str = "{type: name}";
const EMAIL: &str = "{type: email, style: name}";

fn renamed(name: &str) -> String {
    masked("text", NAME, name)
}

fn sort_of(word: &str) -> Option<Sort> {
    let folded = fold(word, Script::of_word(word)?);
    Some(PEOPLE.place(&folded)?.sort)
}

#[test]
fn outputs_are_as_released() {
    for (mask, input, output) in [
        (NAME, "Ada Lovelace", "Tuula Porte"),
        (NAME, "José García Núñez", "Vikram Ruecker Rubio"),
        (NAME, "Анна Сергеевна Каренина", "Яна Николаевна Григорьева"),
        (NAME, "Иван Петров", "Пётр Власов"),
        (NAME, "王小明", "贾岡宛"),
        (NAME, "山田太郎", "宮石桔之"),
        (NAME, "김민준", "송원주"),
        (NAME, "Μαρία Παπαδοπούλου", "Κωνσταντίνα Φωτιάδη"),
        (NAME, "محمد بن علي الحداد", "حمزة بن ياسر العنزي"),
        (NAME, "राहुल शर्मा", "नितिन कुलकर्णी"),
        (NAME, "ヤマダタロウ", "アオキコウジ"),
        (NAME, "Mary Smith", "Ramona Texier"),
        (NAME, "John O'Brien Jr.", "Kenji Kerr Jr."),
        (NAME, "陳怡君", "譚雪瑞"),
        (NAME, "דוד כהן", "לצם רבט"),
        (NAME, "James Johnson", "Herve Collier"),
        (
            EMAIL,
            "ada.lovelace@x.org",
            "tuula.porte.pd7jz7tac2cc77@example.com",
        ),
        (
            EMAIL,
            "jsmith84@x.org",
            "koelpin.5c2fnnwxzbkrnu@example.com",
        ),
    ] {
        assert_eq!(masked("text", mask, input), output);
    }
}

#[test]
fn the_parts_of_a_name_agree_with_the_whole_in_any_order() {
    for (given, family, comma) in [
        ("Ada", "Lovelace", ", "),
        ("Jean-Luc", "de la Fontaine", ", "),
        ("Mary Ann", "O'Brien-McDonald", ", "),
        ("Ben", "van der Berg", ", "),
        ("John", "Herr", ", "),
        ("Minh", "Le", ", "),
        ("Omar", "al-Rashid", ", "),
        ("Анна Сергеевна", "Каренина", ", "),
        ("Μαρία", "Παπαδοπούλου", ", "),
        ("محمد", "الحداد", ", "),
        ("राहुल", "शर्मा", ", "),
        ("דוד", "כהן", ", "),
        ("文辉", "王", ""),
        ("修", "欧阳", ""),
        ("太郎", "佐々木", ""),
        ("さくら", "山田", ""),
        ("タロウ", "ヤマダ", ""),
        ("민준", "김", ""),
    ] {
        let new_given = renamed(given);
        let new_family = renamed(family);
        assert!(new_given != given && new_family != family, "{given}");

        let given_first = renamed(&format!("{given} {family}"));
        assert_eq!(given_first, format!("{new_given} {new_family}"));

        let family_first = renamed(&format!("{family}{comma}{given}"));
        assert_eq!(family_first, format!("{new_family}{comma}{new_given}"));
    }
}

#[test]
fn case_and_unicode_form_stay() {
    for name in [
        "Ada McDonald",
        "José Núñez",
        "Пётр Йорданов",
        "Νίκος Ζερβός",
        "김민준",
    ] {
        let usual = renamed(name);
        assert_eq!(renamed(&name.to_uppercase()), usual.to_uppercase());
        assert_eq!(renamed(&name.to_lowercase()), usual.to_lowercase());

        let decomposed: String = name.nfd().collect();
        assert_eq!(renamed(&decomposed), usual.nfd().collect::<String>());
    }

    let accented = renamed("José Núñez");
    assert_eq!(renamed("Jose Nunez"), deunicode::deunicode(&accented));
}

#[test]
fn titles_particles_and_punctuation_stay_and_all_else_goes() {
    for (name, shape) in [
        ("Dr. Ada King Jr.", r"Dr\. \w{3,} \w{3,} Jr\."),
        ("J. R. Tolkien", r"[A-Z--J]\. [A-Z--R]\. \w{3,}"),
        ("А. С. Пушкин", r"[Б-Я]\. [А-Я--С]\. [А-Я][а-яё]+"),
        ("AHMAD BIN ALI", r"[A-Z]+ BIN [A-Z]+"),
        ("Beethoven, Ludwig van", r"\w+, \w+ van"),
        ("José Ortega y Gasset", r"\w+ \w+ y \w+"),
        ("Al-Farabi", r"Al-\w+"),
        ("محمد بن علي", r"\p{Arabic}+ بن \p{Arabic}+"),
        ("Van", r"[A-Z]\w{3,}"),
        ("Ada (5552671)", r"\w+ \(\d{7}\)"),
    ] {
        let output = renamed(name);
        let shape = regex::Regex::new(&format!("^{shape}$")).unwrap();
        assert!(shape.is_match(&output) && output != name, "{output}");
    }
    assert!(!renamed("Ada 5552671").contains("5552671"));
}

#[test]
fn every_listed_name_becomes_another_of_its_script_and_sort() {
    let trial = trial("text", NAME);
    let mut count = 0;
    for (script, sort, names) in PEOPLE.pools() {
        for name in names {
            let output = trial.run(1, &name.spelling).unwrap();
            assert_ne!(fold(&output, script), fold(&name.spelling, script));
            assert_eq!(Script::of_word(&output), Some(script), "{output}");
            assert_eq!(sort_of(&output), Some(sort), "{}", name.spelling);
            count += 1;
        }
    }
    assert!(count > 8000);
}

#[test]
fn common_and_unknown_words_get_the_sort_that_a_reader_expects() {
    for (word, sort) in [
        ("Mary", Sort::Female),
        ("Krzysztof", Sort::Male),
        ("Smith", Sort::Family),
        ("Qwzrtington", Sort::Family),
        ("Ольга", Sort::Female),
        ("Каренина", Sort::FemaleFamily),
        ("Аристархович", Sort::MalePatronymic),
        ("王", Sort::Family),
        ("박", Sort::Family),
    ] {
        assert_eq!(sort_of(&renamed(word)), Some(sort), "{word}");
    }
}

#[test]
fn an_address_agrees_with_its_owner_s_name() {
    for (address, name) in [
        ("ada.lovelace@analytical.org", "Ada Lovelace"),
        ("Ada_Lovelace1815+news@analytical.org", "Ada Lovelace"),
        ("jose.nunez@correo.es", "José Núñez"),
        ("sean.obrien@post.ie", "Seán O'Brien"),
        ("jan.van.der.berg@post.nl", "Jan van der Berg"),
    ] {
        let words = deunicode::deunicode(&renamed(name)).to_lowercase();
        let output = masked("text", EMAIL, address);
        let start = words.replace(' ', ".") + ".";
        assert!(output.starts_with(&start), "{output} for {words}");
    }
}

#[test]
fn addresses_stay_apart_unless_their_case_is_folded() {
    let spellings = [
        "ada@x.org",
        "Ada@x.org",
        "ada@y.org",
        "ada1@x.org",
        "ada+a@x.org",
    ];
    let outputs = spellings.map(|address| masked("text", EMAIL, address));
    assert_eq!(BTreeSet::from(outputs).len(), spellings.len());

    let folding = "{type: email, style: name, fold_case: true}";
    assert_eq!(
        masked("text", folding, "Ada@X.org"),
        masked("text", folding, "ada@x.org")
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_gives_a_valid_address_and_no_name_stays(text in "\\PC{1,20}|[a-z.']{1,90}@x") {
        let address = masked("text", EMAIL, &text);
        let local_part = address.strip_suffix("@example.com").unwrap();
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        prop_assert!(local_part.len() <= 64 && local_part.split('.').all(is_word), "{}", address);

        if text.contains(|c: char| c.is_ascii_alphanumeric()) {
            prop_assert_ne!(renamed(&text), text);
        }
    }
}
