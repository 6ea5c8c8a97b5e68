//! The keys of a ruleset, apart from those of its masks.

use crate::yaml::{Param, Shape};

const fn ignored(name: &'static str) -> Param {
    Param::optional(name, Shape::Any, "Accepted and ignored.")
}

const fn anchors(name: &'static str) -> Param {
    Param::optional(name, Shape::Any, "A place for YAML anchors.")
}

const TABLE: Param = Param::required("table", Shape::Text, "`table` or `keyspace.table`.");
const HASH_COLUMNS: Param = Param::optional(
    "hash_columns",
    Shape::Any,
    "The columns whose original values decide what masks draw.",
);

const WRITE_TIME: Param = Param::or(
    "write_time",
    Shape::OneOf(&["run", "keep"]),
    "run",
    "The write time of a masked cell: the run's, or its own.",
);

pub const TOP: &[Param] = &[
    Param::required("version", Shape::Text, "Always \"1.0\"."),
    Param::optional("tasks", Shape::Tasks, "What to do."),
    Param::optional(
        "keep",
        Shape::Any,
        "Per table, the columns, fields and JSON paths that are fine as they are: a list, or \"*\".",
    ),
    Param::optional(
        "allow",
        Shape::Any,
        "Per column or path, why a hit of the leak search there is no leak: a text, or `kinds` and `reason`.",
    ),
    Param::optional(
        "identities",
        Shape::Any,
        "By name, the things that many columns name: their `columns`, and their `masks`.",
    ),
    Param::optional(
        "subset",
        Shape::Object(SUBSET),
        "Copy only some values of an identity, with all that belongs to them.",
    ),
    Param::optional(
        "exempt",
        Shape::Object(EXEMPT),
        "Values of an identity, such as test accounts, that stay unmasked.",
    ),
    Param::optional(
        "skip_defaults",
        Shape::Any,
        "Values that rules leave alone, usually [null, \"\"].",
    ),
    Param::optional("imports", Shape::Any, "The libraries that `$ref` may name."),
    Param::or(
        "disable_warning_on_duplicate_rules",
        Shape::Flag,
        "false",
        "Say nothing when a column is masked twice.",
    ),
    anchors("task_definitions"),
    anchors("rule_definitions"),
    anchors("mask_definitions"),
    ignored("name"),
    ignored("random_seed"),
    ignored("auto_manage_triggers"),
    ignored("disable_warning_on_glacier_storage"),
];

pub const IDENTITY: &[Param] = &[
    Param::required(
        "columns",
        Shape::Any,
        "Each as `table.column` or `keyspace.table.column`. The first is the home.",
    ),
    Param::optional("masks", Shape::Masks, "The masks for all of the columns."),
    Param::optional(
        "fallback_masks",
        Shape::Masks,
        "For a value that `masks` cannot take. Default: it stops the run.",
    ),
    WRITE_TIME,
];

const IDENTITY_NAME: Param = Param::required("identity", Shape::Text, "A name under `identities`.");

pub const SUBSET: &[Param] = &[
    IDENTITY_NAME,
    Param::optional("percent", Shape::Number, "The share of its values to keep."),
    Param::optional(
        "values",
        Shape::Any,
        "The values to keep, in place of `percent`.",
    ),
];

pub const EXEMPT: &[Param] = &[
    IDENTITY_NAME,
    Param::required(
        "values",
        Shape::Any,
        "The values whose home rows stay unmasked.",
    ),
];

pub const MASK_TABLE: &[Param] = &[
    TABLE,
    Param::required(
        "rules",
        Shape::Rules,
        "The rules, applied from top to bottom.",
    ),
    Param::optional(
        "where",
        Shape::Text,
        "A CQL condition on the original rows. The rules apply to those that it selects.",
    ),
    Param::optional(
        "others",
        Shape::OneOf(&["keep", "drop"]),
        "For the rows that `where` does not select: `keep` them unmasked, or `drop` them. \
         A copy job must say which.",
    ),
    HASH_COLUMNS,
    Param::optional(
        "key",
        Shape::Any,
        "Columns that identify a row. They must exist; the primary key is what counts.",
    ),
    Param::or(
        "use_calculated_bounds",
        Shape::Flag,
        "true",
        "Only true is supported.",
    ),
    ignored("workers"),
    ignored("batch_size"),
    ignored("index_fields"),
];

pub const TRUNCATE_TABLE: &[Param] = &[TABLE];

pub const GROUP: &[Param] = &[Param::required(
    "tasks",
    Shape::Tasks,
    "The tasks of the group.",
)];

pub const COLUMN_RULE: &[Param] = &[
    Param::required(
        "column",
        Shape::Text,
        "A column, or \"*\" for each regular column that nothing else names.",
    ),
    Param::required("masks", Shape::Masks, "The masks to apply, in order."),
    Param::optional(
        "fallback_masks",
        Shape::Masks,
        "For a value that `masks` cannot take. Default: it stops the run.",
    ),
    HASH_COLUMNS,
    Param::optional(
        "skip",
        Shape::Any,
        "Values to leave alone, or `{matches: REGEX}`. Replaces `skip_defaults`.",
    ),
    WRITE_TIME,
];

pub const IF_RULE: &[Param] = &[
    Param::required("if", Shape::Any, "Conditions, all of which must hold."),
    Param::required("rules", Shape::Rules, "For the rows where they hold."),
    Param::optional("else_rules", Shape::Rules, "For the other rows."),
];

pub const CONDITION: &[Param] = &[
    Param::required(
        "column",
        Shape::Text,
        "The column to test, as earlier rules left it.",
    ),
    Param::optional(
        "json_path",
        Shape::Any,
        "Test this place inside the column.",
    ),
    Param::optional("equals", Shape::Any, "A value, or null."),
    Param::optional("not_equals", Shape::Any, "A value, or null."),
    Param::optional(
        "less_than",
        Shape::Text,
        "A number, date or text. Null passes no comparison.",
    ),
    Param::optional("less_than_or_equal", Shape::Text, "Likewise."),
    Param::optional("greater_than", Shape::Text, "Likewise."),
    Param::optional("greater_than_or_equal", Shape::Text, "Likewise."),
    Param::optional(
        "matches",
        Shape::Text,
        "A regular expression, found anywhere in the value.",
    ),
    Param::optional(
        "contains",
        Shape::Text,
        "Text, found anywhere in the value.",
    ),
];

pub const HASH_COLUMN: &[Param] = &[
    Param::optional("column_name", Shape::Text, "The column."),
    Param::optional(
        "source",
        Shape::OneOf(&["self"]),
        "The masked column itself, in place of `column_name`.",
    ),
    Param::optional(
        "case_transform",
        Shape::OneOf(&["lower", "upper"]),
        "Ignore letter case.",
    ),
    Param::or(
        "trim",
        Shape::Flag,
        "false",
        "Ignore space around the value.",
    ),
    Param::optional("json_path", Shape::Any, "Use this place inside the column."),
];
