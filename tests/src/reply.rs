//! What a program printed and how it exited, with assertions that can be chained.

use std::process::{Command, Output};

use serde_json::Value;

pub struct Reply {
    /// The exit code, or -1 if a signal ended the program.
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Reply {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            out: String::from_utf8_lossy(&output.stdout).into_owned(),
            err: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Reply {
    /// Runs the command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}", self.printed());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.has(words), "no `{words}` in:\n{}", self.printed());
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(!self.has(words), "`{words}` in:\n{}", self.printed());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.out) {
            Ok(value) => value,
            Err(_) => panic!("not JSON:\n{}", self.printed()),
        }
    }

    fn has(&self, words: &str) -> bool {
        self.out.contains(words) || self.err.contains(words)
    }

    fn printed(&self) -> String {
        format!("{}{}", self.out, self.err)
    }
}
