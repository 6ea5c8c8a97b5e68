//! What `iban` promises.

use std::collections::BTreeSet;

use super::{masked, trial};
use crate::masks::checksum::Checksum;

const IBAN: &str = "{type: iban}";

fn shape(text: &str) -> String {
    let digits = text.replace(|c: char| c.is_ascii_digit(), "0");
    digits.replace(char::is_uppercase, "A")
}

#[test]
fn a_stand_in_is_valid_at_the_same_bank_in_every_layout() {
    for (input, bank) in [
        ("DE89 3704 0044 0532 0130 00", "3704 0044"),
        ("FR14 2004 1010 0505 0001 3M02 606", "2004 1"),
        ("MT84 MALT 0110 0001 2345 MTLC AST0 01S", "MALT"),
        ("NL91 ABNA 0417 1643 00", "ABNA"),
        ("NO93 8601 1117 947", "8601"),
    ] {
        let output = masked("text", IBAN, input);
        assert!(Checksum::Iban.holds(&output) && output != input, "{output}");
        assert!(output[..2] == input[..2] && output[5..].starts_with(bank));
        assert_eq!(shape(&output), shape(input));

        let compact = |iban: &str| iban.replace(' ', "").to_lowercase();
        assert_eq!(masked("text", IBAN, &compact(input)), compact(&output));
    }
}

#[test]
fn no_two_meet_whichever_of_their_check_digits_are_right() {
    let trial = trial("text", IBAN);

    let mut inputs = BTreeSet::new();
    for account in 0..3000 {
        let mistyped = format!("NO008601{account:07}");
        inputs.insert(Checksum::Iban.set(&mistyped).unwrap());
        inputs.insert(mistyped);
    }

    let mut outputs = BTreeSet::new();
    for input in &inputs {
        let output = trial.run(1, input).unwrap();
        assert_eq!(Checksum::Iban.holds(&output), Checksum::Iban.holds(input));
        assert_ne!(output[8..], input[8..]);
        outputs.insert(output);
    }
    assert_eq!(outputs.len(), inputs.len());
}

#[test]
fn outputs_are_as_released() {
    for (input, output) in [
        ("DE89370400440532013000", "DE43370400449613045091"),
        ("FR1420041010050500013M02606", "FR5420041434304256542V07526"),
        ("NL91ABNA0417164300", "NL98ABNA4192967162"),
        ("IT60X0542811101000000123456", "IT75P0542803762286290649419"),
        ("ES9121000418450200051332", "ES2421001830965811014861"),
    ] {
        assert_eq!(masked("text", IBAN, input), output);
    }
}
