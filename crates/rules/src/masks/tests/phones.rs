//! What `phone` promises, judged by the parser and validator of the crate `phonenumber`.

use std::collections::BTreeSet;

use phonenumber::{PhoneNumber, metadata::DATABASE};

use super::{masked, refusal, trial};

const PHONE: &str = "{type: phone}";

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

fn layout(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "0")
}

#[test]
fn the_examples_of_every_country_stay_valid_and_agree_with_their_national_form() {
    let describe = |number: &PhoneNumber| (number.country().id(), number.number_type(&DATABASE));
    let anywhere = trial("text", PHONE);

    let mut checked = 0;
    let mut agree_without_region = 0;
    for region in DATABASE.iter().filter(|region| region.id() != "001") {
        let at_home = trial(
            "text",
            &format!("{{type: phone, region: '{}'}}", region.id()),
        );
        let code = format!("+{} ", region.country_code());

        let types = region.descriptors();
        for line in [types.fixed_line(), types.mobile()].into_iter().flatten() {
            let example = line.example().unwrap();
            let input = format!("{code}{example}");
            let Some(old) = phonenumber::parse(None, &input)
                .ok()
                .filter(PhoneNumber::is_valid)
            else {
                continue;
            };

            let output = anywhere.run(1, &input).unwrap();
            let new = phonenumber::parse(None, &output).unwrap();
            assert!(new.is_valid() && new != old, "{input} gave {output}");
            assert_eq!(describe(&new), describe(&old), "{input} gave {output}");

            let trunk = region.national_prefix().unwrap_or_default();
            let national = format!("{trunk}{example}");
            let expected = output.replace(&code, trunk);
            assert_eq!(at_home.run(1, &national).unwrap(), expected, "{input}");

            checked += 1;
            if anywhere.run(1, &national).unwrap() == expected {
                agree_without_region += 1;
            }
        }
    }
    assert_eq!((agree_without_region, checked), (415, 489));
}

#[test]
fn layouts_of_one_number_stay_and_agree() {
    for layouts in [
        &[
            "+44 20 7946 0958",
            "020 7946 0958",
            "00442079460958",
            "+44 (0)20 7946-0958",
            "442079460958",
            "tel:+44-20-7946-0958",
        ][..],
        &[
            "+1 415 555 2671",
            "(415) 555-2671",
            "1-415-555-2671",
            "415.555.2671",
        ],
        &["+7 912 345-67-89", "8 (912) 345-67-89"],
        &["+39 02 1234 5678", "02 1234 5678"],
        &["+49 30 1234567", "030/1234567", "011 49 30 1234567"],
        &["+1 415 555 2671 x123", "415-555-2671 ext. 123"],
    ] {
        let mut endings = BTreeSet::new();
        for input in layouts {
            let output = masked("text", PHONE, input);
            assert_eq!(layout(&output), layout(input));
            assert_ne!(output, *input);
            endings.insert(String::from_iter(digits(&output).chars().rev().take(9)));
        }
        assert_eq!(endings.len(), 1, "{layouts:?} gave {endings:?}");
    }

    assert_eq!(
        masked("bigint", PHONE, "442079460958"),
        digits(&masked("text", PHONE, "+442079460958"))
    );
}

#[test]
fn valid_and_invalid_numbers_and_other_texts_never_meet() {
    let trial = trial("text", PHONE);

    // Saint Helena has numbers of five digits, and only some that start with 2 are valid.
    let numbers = (20_000..30_000).map(|number| format!("+290 {number}"));
    let short_texts = (0..1000).map(|number| format!("{number:03}"));
    let inputs: BTreeSet<String> = numbers.chain(short_texts).collect();

    let mut outputs = BTreeSet::new();
    for input in &inputs {
        let output = trial.run(1, input).unwrap();
        assert_ne!(&output, input);
        outputs.insert(output);
    }
    assert_eq!(outputs, inputs);
}

#[test]
fn nothing_is_left_of_a_text_that_is_not_one_number() {
    for input in [
        "5552671 / 5559834",
        "Adelaide 4155552671",
        "1-800-FLOWERS",
        "٠١٢٣٤٥٦٧٨٩",
    ] {
        let output = masked("text", PHONE, input);
        assert_eq!(output.chars().count(), input.chars().count());

        let words = input.split([' ', '-']);
        let mut long_words = words.filter(|word| word.len() > 3);
        assert!(long_words.all(|word| !output.contains(word)), "{output}");
    }
}

#[test]
fn an_unknown_region_is_refused() {
    assert!(refusal("text", "{type: phone, region: UK}").contains("such as GB"));
}

#[test]
fn an_argentine_mobile_number_agrees_with_its_form_at_home() {
    let mask = "{type: phone, region: AR}";
    let from_abroad = digits(&masked("text", mask, "+54 9 11 2345-6789"));
    let at_home = digits(&masked("text", mask, "011 15-2345-6789"));
    assert_eq!(at_home, from_abroad.replacen("54911", "01115", 1));
}
