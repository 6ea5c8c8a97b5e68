//! What a run's leak search looked for, and what it found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A path is written `keyspace.table.column`, and goes on into the column as under `keep`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    /// Every table of the job has been searched.
    pub is_whole: bool,
    pub originals: Vec<Originals>,
    pub tables: Vec<SearchedTable>,
    /// The tables that an earlier run masked, whose originals could not be searched for.
    pub originals_gone: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Originals {
    pub path: String,
    /// `email`, `phone`, `card`, `account`, `token` or `name`.
    pub kind: String,
    /// The distinct originals at this path.
    pub count: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SearchedTable {
    pub name: String,
    pub values_searched: u64,
    /// The values that a rule names, and that the ruleset passes on purpose.
    pub values_passed: u64,
    /// The hits that `allow` does not name.
    pub hits: Vec<Hit>,
    pub exceptions: Vec<Exception>,
    /// The paths that passed with neither a mask nor a place under `keep`.
    pub undecided: Vec<String>,
    pub looks_personal: Vec<Personal>,
    /// The kept identifiers by which a masked row can be traced back.
    pub traceable: Vec<String>,
    /// The parts of the table that could not be read, each with its cause.
    pub not_searched: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    pub path: String,
    /// `email`, `phone`, `card`, `account`, `token` or `name`.
    pub kind: String,
    pub count: u64,
    /// The path that the originals came from. None for what no rule saw.
    pub origin: Option<String>,
    /// The token of one row with such a hit. It is text, since JSON numbers may lose digits.
    pub token: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    pub path: String,
    pub kinds: Vec<String>,
    pub reason: String,
    pub hits: u64,
}

/// A kept column or field that looks personal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Personal {
    pub path: String,
    pub evidence: String,
}
