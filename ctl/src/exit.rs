//! The exit codes that are no errors. An error's exit code comes from its `Code`.

pub const SUCCESS: u8 = 0;
pub const CHECK_SAYS_NO: u8 = 1;
/// This is what a shell reports for a command that Ctrl-C ended.
pub const DETACHED: u8 = 130;

pub fn of_check(says_yes: bool) -> u8 {
    if says_yes { SUCCESS } else { CHECK_SAYS_NO }
}
