//! Chooses the stand-in for one word of a name, and spells it as the word is spelled.

use cassmask_model::hash::hash;

use super::words::Word;
use crate::masks::{
    alphabet,
    draw::Draw,
    lists::people::{Name, PEOPLE, Script, Sort, fold},
};

/// What the ending of a folded word that is in no list says about it.
const ENDINGS: [(&str, Sort); 8] = [
    ("вич", Sort::MalePatronymic),
    ("вна", Sort::FemalePatronymic),
    ("ова", Sort::FemaleFamily),
    ("ева", Sort::FemaleFamily),
    ("ина", Sort::FemaleFamily),
    ("ая", Sort::FemaleFamily),
    ("ου", Sort::FemaleFamily),
    ("η", Sort::FemaleFamily),
];

const LONGEST_KANA_SURNAME: usize = 5;

pub fn write(key: &[u8; 32], word: &Word<'_>, output: &mut String) {
    if word.script == Script::Other {
        write_other_characters(key, word.text, output);
    } else if word.script == Script::Kana {
        write_kana(key, word, output);
    } else if word.script.has_case() && word.text.chars().count() == 1 {
        write_in_case_of(word.text, &choose_initial(key, word), output);
    } else {
        let name = choose(key, word.script, &word.folded);
        let spelling = match &name.ascii {
            Some(ascii) if word.text.is_ascii() => ascii,
            _ => &name.spelling,
        };

        if word.script.has_case() {
            write_in_case_of(word.text, spelling, output);
        } else {
            output.push_str(spelling);
        }
    }
}

/// Another name of the word's own sort.
fn choose(key: &[u8; 32], script: Script, folded: &str) -> &'static Name {
    let drawn = hash(key, folded.as_bytes()) as u64;
    let below = |bound: usize| (drawn % bound as u64) as usize;

    // A word may fold to a listed name of another script, whose sort its own has no pool of.
    if let Some(place) = PEOPLE.place(folded)
        && let pool @ [_, _, ..] = PEOPLE.pool(script, place.sort)
    {
        let distance = 1 + below(pool.len() - 1);
        return &pool[(place.index + distance) % pool.len()];
    }

    let pool = PEOPLE.pool(script, guess_sort(script, folded));
    &pool[below(pool.len())]
}

/// Gives only sorts that the script has a pool of.
fn guess_sort(script: Script, folded: &str) -> Sort {
    match script {
        Script::Han | Script::Hangul => Sort::Given,
        Script::Cyrillic | Script::Greek => {
            let mut endings = ENDINGS.iter();
            let found = endings.find(|(ending, _)| folded.ends_with(ending));
            found.map_or(Sort::Family, |(_, sort)| *sort)
        }
        _ => Sort::Family,
    }
}

fn choose_initial(key: &[u8; 32], word: &Word<'_>) -> String {
    let letters = match word.script {
        Script::Cyrillic => "АБВГДЕЗИКЛМНОПРСТФЮЯ",
        Script::Greek => "ΑΒΓΔΕΖΘΙΚΛΜΝΠΣΤΦΧ",
        _ => "ABCDEFGHIJKLMNOPRSTVW",
    };
    let own = word.folded.to_uppercase();
    let others = letters.chars().filter(|letter| !own.starts_with(*letter));

    let drawn = hash(key, word.folded.as_bytes()) % others.clone().count() as u128;
    others.skip(drawn as usize).take(1).collect()
}

fn write_other_characters(key: &[u8; 32], word: &str, output: &mut String) {
    let mut draw = Draw::new(key, 0, word.as_bytes());
    for c in word.chars() {
        output.push(match alphabet::locate(c) {
            Some((group, place)) => {
                let distance = 1 + draw.below(group.size as usize - 1) as u32;
                group.char_at((place + distance) % group.size)
            }
            None => c,
        });
    }
}

/// A reading in kana may be a surname and a given name with no space between them.
fn write_kana(key: &[u8; 32], word: &Word<'_>, output: &mut String) {
    let folded = word.folded.as_str();
    let is_surname = |end: &usize| {
        let place = PEOPLE.place(&folded[..*end]);
        place.is_some_and(|place| place.sort == Sort::Family)
    };

    let ends = folded.char_indices().map(|(end, _)| end);
    let surname_end = ends.take(LONGEST_KANA_SURNAME + 1).find(is_surname);
    let (surname, rest) = folded.split_at(surname_end.unwrap_or(0));

    for part in [surname, rest].into_iter().filter(|part| !part.is_empty()) {
        let spelling = &choose(key, Script::Kana, part).spelling;
        if word.text.starts_with(Script::is_katakana) {
            output.push_str(&fold(spelling, Script::Kana));
        } else {
            output.push_str(spelling);
        }
    }
}

/// A word in mixed case, such as `McDonald`, gets the list's own spelling.
fn write_in_case_of(original: &str, spelling: &str, output: &mut String) {
    let has_upper = original.contains(char::is_uppercase);
    let has_lower = original.contains(char::is_lowercase);
    match (has_upper, has_lower) {
        (true, false) => output.push_str(&spelling.to_uppercase()),
        (false, true) => output.push_str(&spelling.to_lowercase()),
        _ => output.push_str(spelling),
    }
}
