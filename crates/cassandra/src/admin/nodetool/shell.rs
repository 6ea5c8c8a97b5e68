//! Keeps every character that a shell would act on out of the arguments, since nodetool may be
//! behind ssh.

/// nodetool and `sjk` take a leading `-` for an option and a leading `@` for a file name. This
/// control character hides both from them. A shell passes it on, and `sjk` trims it off.
const ESCAPE_PREFIX: char = '\u{1f}';

/// The pattern for every table's MBean. It matches no file, so most shells pass it on. The second
/// form is for zsh and fish, which refuse the first.
pub const EVERY_TABLE: [&str; 2] = [
    "org.apache.cassandra.db:type=Tables,*",
    "org.apache.cassandra.db:type=Tables,\\*",
];

/// Whether this is what zsh or fish prints for a pattern that matches no file.
pub fn refuses_pattern(printed: &str) -> bool {
    printed.to_lowercase().contains("no matches")
}

fn is_shell_safe(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.:=,@/+%".contains(c))
}

pub fn is_safe_argument(word: &str) -> bool {
    EVERY_TABLE.contains(&word) || is_shell_safe(word.strip_prefix(ESCAPE_PREFIX).unwrap_or(word))
}

/// The word that gives an MBean operation exactly this text, if there is a safe one.
pub fn sjk_argument(text: &str) -> Option<String> {
    if text.is_empty() || !is_shell_safe(text) {
        return None;
    }

    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        Some(text.to_owned())
    } else {
        Some(format!("{ESCAPE_PREFIX}{text}"))
    }
}
