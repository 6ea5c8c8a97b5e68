//! Which parts of a long check its command line asks for.

use std::env;

/// The parts that the program's arguments name, or all of them if it has none.
pub fn wanted<Work: Copy>(parts: &[(&'static str, Work)]) -> Vec<(&'static str, Work)> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let names: Vec<&str> = parts.iter().map(|(name, _)| *name).collect();
    for argument in &arguments {
        let is_known = names.contains(&argument.as_str());
        assert!(is_known, "the parts are {}", names.join(", "));
    }

    let mut wanted = parts.to_vec();
    if !arguments.is_empty() {
        wanted.retain(|(name, _)| arguments.iter().any(|argument| argument == name));
    }
    wanted
}
