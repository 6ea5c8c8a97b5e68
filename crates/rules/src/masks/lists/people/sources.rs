//! Where the names come from: the seed files' lists, `written.txt`, and the crate `fake`.

use std::collections::HashSet;

use fake::locales::{
    AR_SA, CY_GB, DE_DE, Data, EN, FR_FR, IT_IT, JA_JP, NL_NL, PT_BR, PT_PT, TR_TR, ZH_CN, ZH_TW,
};
use unicode_normalization::UnicodeNormalization;

use super::{Script, Sort, fold};
use crate::masks::lists::{FEMALE, LAST, MALE};

/// Entries of `fake` that nobody would take for a name.
const NO_NAMES: [&str; 12] = [
    "Baby",
    "General",
    "Hilll",
    "Junior",
    "Major",
    "Musterfrau",
    "Mustermann",
    "Name",
    "Sister",
    "Unique",
    "Van",
    "Von",
];

#[derive(Default)]
struct Names(Vec<(Sort, String)>);

/// A name that is in several lists takes its spelling, and mostly its sort, from the first.
pub fn all() -> Vec<(Sort, String)> {
    let mut names = Names::default();
    names.add_written();
    names.add_words(Sort::Female, FEMALE.split_whitespace());
    names.add_words(Sort::Male, MALE.split_whitespace());
    names.add_words(Sort::Family, LAST.split_whitespace());

    // Our own lists hold a name's common use, so a rare one, such as the surname Mary, is left out.
    let key = |name: &str| Script::of_word(name).map(|script| fold(name, script));
    let own: HashSet<_> = names.0.iter().map(|(_, name)| key(name)).collect();
    let further = of_fake().into_iter();
    names
        .0
        .extend(further.filter(|(_, name)| !own.contains(&key(name))));
    names.0
}

fn of_fake() -> Vec<(Sort, String)> {
    let mut names = Names::default();
    names.add_locale::<FR_FR>();
    names.add_locale::<DE_DE>();
    names.add_locale::<IT_IT>();
    names.add_locale::<PT_PT>();
    names.add_locale::<PT_BR>();
    names.add_locale::<NL_NL>();
    names.add_locale::<TR_TR>();
    names.add_locale::<CY_GB>();
    names.add_locale::<EN>();
    names.add_words(Sort::Given, AR_SA::NAME_FIRST_NAME);
    names.add_han();
    names.0
}

impl Names {
    fn add_written(&mut self) {
        let lines = include_str!("written.txt").lines();
        for (sort, names) in lines.filter_map(|line| line.split_once(' ')) {
            let words = names.split(' ');
            match sort {
                "female" => self.add_words(Sort::Female, words),
                "male" => self.add_words(Sort::Male, words),
                "given" => self.add_words(Sort::Given, words),
                "japanese-given" => self.add_words(Sort::JapaneseGiven, words),
                "traditional-family" => self.add_words(Sort::TraditionalFamily, words),
                "family" => {
                    self.add_words(Sort::Family, words.clone());
                    self.add_words(Sort::FemaleFamily, words.filter_map(female_surname));
                }
                "patronymic" => {
                    self.add_words(Sort::MalePatronymic, words.clone());
                    let female = words.map(|male| male.replace("вич", "вна"));
                    self.add_words(Sort::FemalePatronymic, female);
                }
                _comment => {}
            }
        }
    }

    fn add_locale<Locale: Data>(&mut self) {
        self.add_words(Sort::Given, Locale::NAME_FIRST_NAME);

        // The last word is the surname without its particles.
        let surnames = Locale::NAME_LAST_NAME.iter();
        let last_words = surnames.filter_map(|name| name.rsplit(' ').next());
        self.add_words(Sort::Family, last_words);
    }

    fn add_han(&mut self) {
        let is_han = |name: &&&str| Script::of_word(name) == Some(Script::Han);
        let is_one_character = |name: &&&str| name.chars().count() == 1;

        let simplified = ZH_CN::NAME_LAST_NAME.iter();
        self.add_words(Sort::Family, simplified.filter(is_one_character));

        let japanese = JA_JP::NAME_LAST_NAME.iter().filter(is_han);
        let starts = japanese.clone().filter_map(|name| name.chars().next());
        let ends = japanese.flat_map(|name| name.chars().skip(1));
        self.add_words(Sort::JapaneseFamilyStart, starts.map(String::from));
        self.add_words(Sort::JapaneseFamilyEnd, ends.map(String::from));

        self.add_words(Sort::Given, ZH_CN::NAME_FIRST_NAME);
        let japanese = JA_JP::NAME_FIRST_NAME.iter().filter(is_han);
        self.add_words(Sort::JapaneseGiven, japanese);
        self.add_words(Sort::TraditionalGiven, ZH_TW::NAME_FIRST_NAME);
    }

    fn add_words(&mut self, sort: Sort, words: impl IntoIterator<Item = impl AsRef<str>>) {
        for word in words {
            let word: String = word.as_ref().nfc().collect();
            let Some(script) = Script::of_word(&word) else {
                continue;
            };

            // Shorter words could be taken for initials, particles or titles.
            let is_long_enough = !script.has_case() || word.chars().count() > 2;
            let is_capitalized = !word.starts_with(char::is_lowercase);

            if script.is_unspaced() {
                self.0.extend(word.chars().map(|c| (sort, c.into())));
            } else if is_long_enough && is_capitalized && !NO_NAMES.contains(&word.as_str()) {
                self.0.push((sort, word));
            }
        }
    }
}

/// None in a language whose surnames have one form.
fn female_surname(male: &str) -> Option<String> {
    match Script::of_word(male)? {
        Script::Cyrillic => Some(format!("{male}а")),
        Script::Greek => {
            let endings = [
                ("όπουλος", "οπούλου"),
                ("ος", "ου"),
                ("ός", "ού"),
                ("ς", ""),
            ];
            endings.iter().find_map(|(male_ending, ending)| {
                let stem = male.strip_suffix(male_ending)?;
                Some(format!("{stem}{ending}"))
            })
        }
        _ => None,
    }
}
