//! Finds what has the shape of an e-mail address in plain text, and tells whether its domain is real.

use std::ops::Range;

use super::{plain::Plain, vocabulary};
use crate::text::characters::is_unspaced;

/// The limits of RFC 5321, with room for letters of two bytes.
const MAX_LOCAL_BYTES: usize = 128;
const MAX_DOMAIN_BYTES: usize = 255;

/// The longest stretch around an `@` that can be an address.
#[derive(Clone)]
pub struct Address<'a> {
    text: &'a str,
    pub start: usize,
    pub at_sign: usize,
    pub end: usize,
}

pub fn find(plain: &Plain) -> impl Iterator<Item = Address<'_>> {
    let text = if plain.has_at_sign { &*plain.text } else { "" };
    text.match_indices('@')
        .filter_map(move |(at_sign, _)| Address::around(text, at_sign))
}

fn is_letter_or_digit(c: char) -> bool {
    c.is_ascii_alphanumeric() || !(c.is_ascii() || is_unspaced(c))
}

impl<'a> Address<'a> {
    fn around(text: &'a str, at_sign: usize) -> Option<Self> {
        let is_local = |c| is_letter_or_digit(c) || matches!(c, '.' | '_' | '-' | '+' | '\'');
        let before =
            &text[text.ceil_char_boundary(at_sign.saturating_sub(MAX_LOCAL_BYTES))..at_sign];
        let local = &before[before.trim_end_matches(is_local).len()..];
        let local = local.trim_start_matches(['.', '-', '+', '\'']);

        let is_domain = |c| is_letter_or_digit(c) || matches!(c, '.' | '-');
        let after = &text[at_sign + 1..text.floor_char_boundary(at_sign + 1 + MAX_DOMAIN_BYTES)];
        let domain = &after[..after.len() - after.trim_start_matches(is_domain).len()];
        let domain = domain.trim_end_matches(['.', '-']);

        let is_address =
            !local.is_empty() && domain.starts_with(is_letter_or_digit) && domain.contains('.');
        is_address.then_some(Self {
            text,
            start: at_sign - local.len(),
            at_sign,
            end: at_sign + 1 + domain.len(),
        })
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn local_part(&self) -> &'a str {
        &self.text[self.start..self.at_sign]
    }

    pub fn domain(&self) -> &'a str {
        &self.text[self.at_sign + 1..self.end]
    }

    /// Whether the domain is one that is set aside, so that mail to it reaches nobody.
    pub fn is_reserved(&self) -> bool {
        let labels = || self.domain().split('.');
        let is_example = |pair| matches!(pair, ("example", "com" | "net" | "org"));
        let is_reserved_ending = matches!(
            labels().next_back(),
            Some("example" | "test" | "invalid" | "localhost" | "local" | "internal" | "lan")
        );
        is_reserved_ending || labels().zip(labels().skip(1)).any(is_example)
    }

    /// Where the address ends, if it is at a real domain. More may follow, as in `ada@x.org.pdf`.
    pub fn real_end(&self) -> Option<usize> {
        if self.is_reserved() || self.is_login() {
            return None;
        }

        let mut domain = self.domain();
        loop {
            let (name, ending) = domain.rsplit_once('.')?;
            let ending = match ending.split_once('-') {
                Some((before_dash, _)) if !ending.starts_with("xn--") => before_dash,
                _ => ending,
            };
            if vocabulary::is_top_level_domain(ending) && is_host_name(name) {
                return Some(self.at_sign + 1 + name.len() + 1 + ending.len());
            }
            domain = name;
        }
    }

    /// Whether this is the login at a host, as in `git@host.org:repo` or `db://app:pw@host.org`.
    fn is_login(&self) -> bool {
        const NEAR: usize = 80;
        let near = self
            .text
            .ceil_char_boundary(self.start.saturating_sub(NEAR));
        let is_login_character = |c: char| c.is_ascii_alphanumeric() || ":._-".contains(c);
        let before = self.text[near..self.start].trim_end_matches(is_login_character);
        self.local_part() == "git" || before.ends_with("://")
    }
}

/// Rules out the scale in `logo@2x.ai` and the version in `tool@1.2.sh`.
fn is_host_name(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let labels = || name.split('.');

    let is_scale = labels().any(|label| label.strip_suffix('x').is_some_and(is_number));
    let is_version = labels().skip(1).any(is_number)
        && labels()
            .take(1)
            .all(|first| is_number(first.trim_start_matches('v')));
    !is_scale && !is_version && labels().all(|label| !label.is_empty())
}
