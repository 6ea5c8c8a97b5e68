//! The mask `phone`: permutes the phone numbers of one country and type of line.

mod number;
mod plans;

use self::{
    number::{Reading, Written},
    plans::Plan,
};
use super::{imitate_unique::Imitation, prelude::*};
use crate::masks::permutation::Permutation;

pub const DEFINITION: Definition = Definition {
    name: "phone",
    summary: "Maps a phone number to another, one-to-one. The last six digits and any extension \
              are replaced, and the layout and the digits before them stay. A valid number stays \
              valid, for the same country and type of line, by the rules of libphonenumber 9.0.33. \
              Equal numbers in different layouts agree, such as `+44 20 7946 0958`, `020 7946 \
              0958` and `00442079460958`. A stand-in may be someone's real number, so do not let a \
              test system call it.\n\n\
              A number without a calling code does not show its country. Without `region` it is \
              valid, and agrees with its international form, wherever the country lets the last \
              six digits be any digits, as most large countries do, but not India, Argentina or \
              most islands. It holds for 415 of libphonenumber's 489 example numbers, and with \
              `region` for all.\n\n\
              A number that is not valid is masked in the same way, and stays invalid. In any other \
              text, such as two numbers or a number with a note, every letter and digit is replaced \
              as by `imitate_unique`.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[
        Param::optional(
            "region",
            Shape::Text,
            "The country of the numbers that have no calling code, such as `GB`.",
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "",
        input: "+44 20 7946 0958",
        output: "+44 20 7953 1856",
    },
    bind,
};

const REPLACED_DIGITS: usize = 6;
/// Sets the permutations of extensions apart from those of numbers.
const EXTENSION_TWEAK: u128 = 1 << 64;

const ONLY_NUMBER: MaskError =
    MaskError::Unfit("a phone number is the only one of its kind, so no other can replace it");

struct Phones {
    permutation: Permutation,
    /// For texts that are no phone number.
    imitation: Imitation,
    home: Option<&'static Plan>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let region = args.text("region").map(str::to_uppercase);
    let home = region.as_deref().and_then(Plan::of_region);
    if let (Some(region), None) = (region, home) {
        let message = format!("`{region}` is no country with a numbering plan");
        return args.refuse("region", message, "give its two letters, such as GB or US");
    }

    let phones = Phones {
        permutation: Permutation::new(args.key()),
        imitation: Imitation::of_everything(args.key_for("others")),
        home,
    };
    let mask = Mask::transformer(move |value, _| phones.mask(&value.text()).map(Value::Text));
    Some(mask.with_one_to_one(true))
}

/// What all layouts of a number share: its national digits, and its extension. With a region, a
/// foreign number has its calling code too. Without one, a national layout could be any country's.
pub fn national_number(text: &str, region: Option<&str>) -> Option<String> {
    let written = Written::read(text)?;
    let home = region.and_then(Plan::of_region);
    let reading = written.reading(home)?;

    let digits = &written.digits[reading.start..];
    let digits = home.map_or(digits.into(), |home| home.as_from_abroad(digits));
    let digits = [&digits[..], b"x", &written.extension].concat();
    let national = String::from_utf8(digits).ok()?;
    Some(match (reading.code, home) {
        (Some(code), Some(home)) if code != home.code() => format!("+{code} {national}"),
        _ => national,
    })
}

impl Phones {
    fn read(&self, text: &str) -> Option<(Written, Reading)> {
        let written = Written::read(text)?;
        let reading = written.reading(self.home)?;
        Some((written, reading))
    }

    fn mask(&self, text: &str) -> Result<String, MaskError> {
        let Some((mut written, reading)) = self.read(text) else {
            let is_number = |text: &str| self.read(text).is_some();
            return Ok(self.imitation.move_avoiding(text, is_number));
        };

        self.move_number(&mut written, &reading)?;
        self.move_digits(&mut written.extension, EXTENSION_TWEAK);

        let mut digits = written.digits.into_iter().chain(written.extension);
        let mut masked = String::with_capacity(text.len());
        for c in text.chars() {
            if c.is_ascii_digit() {
                masked.extend(digits.next().map(char::from));
            } else {
                masked.push(c);
            }
        }
        Ok(masked)
    }

    /// Steps through a cycle of all the endings, to the next number that reads as this one does.
    fn move_number(&self, written: &mut Written, reading: &Reading) -> Result<(), MaskError> {
        let length = written.digits.len();
        let ending = length
            .saturating_sub(REPLACED_DIGITS)
            .max(reading.start + 1);
        let original = number_of(&written.digits[ending..]);

        // Only the digit before the ending chooses the cycle, since every layout of a number has it.
        let tweak = u128::from(written.digits[ending - 1]);
        loop {
            self.move_digits(&mut written.digits[ending..], tweak);
            if number_of(&written.digits[ending..]) == original {
                return Err(ONLY_NUMBER);
            }
            if written.reading(self.home).as_ref() == Some(reading) {
                return Ok(());
            }
        }
    }

    fn move_digits(&self, digits: &mut [u8], tweak: u128) {
        let size = 10u128.pow(digits.len() as u32);
        let moved = self.permutation.derange(number_of(digits), size, tweak);

        let mut rest = moved as u32;
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
    }
}

fn number_of(digits: &[u8]) -> u128 {
    let values = digits.iter().map(|digit| u128::from(digit - b'0'));
    values.fold(0, |number, value| number * 10 + value)
}
