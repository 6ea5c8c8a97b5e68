//! Writes what was found as a ruleset.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::{CqlType, TableSchema, Value, name};

use super::{
    DiscoveredColumn, Discovery, Find, Kind, Ruling, Sample, Step, Verdict, examine, verdict,
};
use crate::plan::{readable, yaml_word};

const UNIQUE: &str = "*one_to_one";
const EMAIL: &str = "*email";
const ANCHORS: [(&str, &str); 5] = [
    (EMAIL, "email"),
    (UNIQUE, "imitate_unique"),
    ("*ip_address", "imitate_inet"),
    ("*uuid", "imitate_uuid"),
    ("*date", "imitate_date"),
];

/// `is_open` says whether a column is still undecided.
pub fn propose(samples: &[Sample], is_open: impl Fn(&TableSchema, usize) -> bool) -> Discovery {
    let finds = examine(samples);
    let masks = choose_masks(&finds);
    let (mut tasks, mut keep, mut undecided, mut columns) =
        (String::new(), String::new(), String::new(), Vec::new());
    for (index, Sample { schema, .. }) in samples.iter().enumerate() {
        let table = yaml_word(&name::show(&schema.name.table));
        let (mut rules, mut kept, mut open, mut personal) =
            (String::new(), Vec::new(), String::new(), Vec::new());
        for (position, column) in schema
            .columns
            .iter()
            .enumerate()
            .filter(|(position, _)| is_open(schema, *position))
        {
            let own = finds
                .iter()
                .zip(&masks)
                .filter(|(find, _)| (find.table, find.column) == (index, position));
            let (mut verdict, mut evidence) = verdict(own.clone().map(|(find, _)| find));
            let (shown, pipeline) = (name::show(&column.name), pipeline(own));
            if verdict == Verdict::Personal
                && !schema.is_counter()
                && (pipeline.is_none() || !readable(schema).is_empty())
            {
                (verdict, evidence) = (Verdict::Doubtful, evidence + "; no mask fits it");
            }
            match verdict {
                Verdict::Personal => {
                    let masks: String = pipeline
                        .into_iter()
                        .flatten()
                        .map(|mask| format!("\n          - {mask}"))
                        .collect();
                    rules += &format!(
                        "      # {evidence}\n      - column: {}\n        masks:{masks}\n",
                        yaml_word(&shown)
                    );
                    personal.push(format!("{}: {evidence}", yaml_word(&shown)));
                }
                Verdict::Doubtful => {
                    open += &format!("#   {table}.{}: {evidence}\n", yaml_word(&shown))
                }
                Verdict::Harmless => kept.push(yaml_word(&shown)),
            }
            columns.push(DiscoveredColumn {
                table: name::show(&schema.name.table),
                column: shown,
                verdict,
                evidence,
            });
        }
        if schema.is_counter() && !personal.is_empty() {
            let why = personal.join("; ");
            tasks += &format!(
                "  # A counter table cannot be masked, and its key is personal. {why}\n  - type: truncate_table\n    table: {table}\n"
            );
            continue;
        }
        if !rules.is_empty() {
            tasks += &format!("  - type: mask_table\n    table: {table}\n    rules:\n{rules}");
        }
        if !kept.is_empty() {
            keep += &format!("  {table}: [{}]\n", kept.join(", "));
        }
        undecided += &open;
    }
    let used = ANCHORS.iter().filter(|(anchor, _)| tasks.contains(anchor));
    let anchors: String = used
        .map(|(anchor, mask)| format!("  - &{} {{type: {mask}}}\n", &anchor[1..]))
        .collect();
    let section = |heading: &str, body: String| {
        if body.is_empty() {
            body
        } else {
            format!("\n{heading}\n{body}")
        }
    };
    let ruleset = [
        "# Proposed from a sample of rows: read it before you trust it.\nversion: \"1.0\"\nskip_defaults: [null, \"\"]\n".into(),
        section("# Equal values stay equal under these, so that lookups still join.\nmask_definitions:", anchors),
        if tasks.is_empty() { "\ntasks: []\n".into() } else { section("tasks:", tasks) },
        section("# Nothing personal was found in these.\nkeep:", keep),
        section("# Undecided. A run refuses until each has a rule or a line under `keep`.", undecided),
    ];
    Discovery {
        ruleset: ruleset.concat(),
        columns,
        findings: Vec::new(),
    }
}

/// Per find, its mask; none if it is harmless or no mask fits it.
fn choose_masks(finds: &[Find]) -> Vec<Option<String>> {
    let personal: Vec<usize> = (0..finds.len())
        .filter(|at| finds[*at].kind().is_some())
        .collect();
    let mut group: Vec<usize> = (0..finds.len()).collect();
    for (a, b) in personal.iter().flat_map(|a| {
        personal
            .iter()
            .filter(move |b| *b > a)
            .map(move |b| (*a, *b))
    }) {
        // Samples of two large tables need not meet, so kind and name count too.
        let (x, y) = (&finds[a], &finds[b]);
        let is_namesake = x.label.rsplit('.').next() == y.label.rsplit('.').next()
            && (x.leaf.is_distinct || y.leaf.is_distinct);
        let is_alike = x.kind() == y.kind()
            && (is_namesake || matches!(x.kind(), Some(Kind::Email | Kind::IpAddress)));
        if group[a] != group[b] && (is_alike || x.shares_with(y)) {
            let (from, to) = (group[b], group[a]);
            group
                .iter_mut()
                .filter(|it| **it == from)
                .for_each(|it| *it = to);
        }
    }
    let choose = |(at, find): (usize, &Find)| {
        let fellows: Vec<&Find> = finds
            .iter()
            .zip(&group)
            .filter(|(_, it)| **it == group[at])
            .map(|(find, _)| find)
            .collect();
        let kinds: BTreeSet<_> = fellows.iter().map(|it| it.kind()).collect();
        let parse_as = |ty: CqlType| {
            fellows
                .iter()
                .flat_map(|it| &it.leaf.values)
                .all(|value| Value::parse(&ty, &value.text()).is_ok())
        };
        let is_joined = fellows.len() > 1 || find.leaf.is_distinct;
        let from = |list: &str| format!("{{type: from_file, seed_file: {list}}}");
        let is_text = find.leaf.ty.as_ref().is_none_or(CqlType::is_text);
        let kind = match find.ruling {
            Ruling::Personal(kind) => kind,
            Ruling::Doubtful => Kind::Prose,
            Ruling::Harmless => return None,
        };
        Some(match (find.leaf.ty.as_ref(), kind) {
            (Some(CqlType::Inet), _) => "*ip_address".into(),
            (Some(CqlType::Uuid | CqlType::TimeUuid), _) => "*uuid".into(),
            (Some(CqlType::Date | CqlType::Timestamp), _) => if is_joined {
                "*date"
            } else {
                "{type: retain_year}"
            }
            .into(),
            (Some(CqlType::Blob), _) if !find.leaf.is_distinct => {
                "{type: from_fixed, value: \"0x00\"}".into()
            }
            (Some(CqlType::Vector(..)), _) => "{type: from_random_vector}".into(),
            (Some(CqlType::Float | CqlType::Double | CqlType::Decimal), _) => {
                "{type: imitate}".into()
            }
            (Some(ty), _) if !is_text => return ty.is_integer().then(|| UNIQUE.into()),
            (_, Kind::Email) if kinds.len() == 1 => EMAIL.into(),
            (_, Kind::IpAddress) if kinds.len() == 1 && parse_as(CqlType::Inet) => {
                "*ip_address".into()
            }
            _ if is_joined => UNIQUE.into(),
            (_, Kind::FirstName) => from("first_names.csv"),
            (_, Kind::LastName) => from("last_names.csv"),
            (_, Kind::FullName) => format!(
                "{{type: concat, glue: \" \", masks: [{}, {}]}}",
                from("first_names.csv"),
                from("last_names.csv")
            ),
            (_, Kind::Street) => from("addresses.csv, seed_column: street_address"),
            (_, Kind::City) => from("addresses.csv, seed_column: city"),
            (_, Kind::BirthDate) if !find.leaf.values.is_empty() && parse_as(CqlType::Date) => {
                "{type: retain_year}".into()
            }
            (_, Kind::Card) => "{type: credit_card, on_invalid: mask}".into(),
            (_, Kind::Prose) => "{type: imitate}".into(),
            _ => UNIQUE.into(),
        })
    };
    finds.iter().enumerate().map(choose).collect()
}

/// One column's masks; none if a leaf that needs one has none.
fn pipeline<'a>(
    leaves: impl Iterator<Item = (&'a Find, &'a Option<String>)> + Clone,
) -> Option<Vec<String>> {
    // A map may have other keys in other rows, so all of its values are masked.
    let general = |find: &Find| {
        find.path
            .iter()
            .map(|step| {
                if matches!(step, Step::Entry(_)) {
                    Step::Each
                } else {
                    step.clone()
                }
            })
            .collect()
    };
    let mut by_path = BTreeMap::<Vec<Step>, &str>::new();
    for (find, mask) in leaves
        .clone()
        .filter(|(find, _)| find.ruling != Ruling::Harmless)
    {
        let path: Vec<Step> = general(find);
        let is_mixed = leaves
            .clone()
            .any(|(other, its_mask)| general(other) == path && its_mask != mask);
        let mask = mask.as_deref()?;
        by_path.insert(
            path,
            if is_mixed && find.leaf.ty.as_ref().is_none_or(CqlType::is_text) {
                UNIQUE
            } else {
                mask
            },
        );
    }
    // Where only some values are documents, the others fall back, and are masked whole.
    let is_fallback = |path: &[Step]| {
        by_path
            .keys()
            .any(|other| other.len() > path.len() && other.starts_with(path))
    };
    Some(
        by_path
            .iter()
            .filter(|(path, _)| !is_fallback(path))
            .map(|(path, mask)| wrap(path, mask))
            .collect(),
    )
}

fn wrap(path: &[Step], mask: &str) -> String {
    match path {
        [] => mask.into(),
        [Step::Keys, rest @ ..] => format!("{{type: map_keys, masks: [{}]}}", wrap(rest, mask)),
        [Step::Text, rest @ ..] => {
            format!(
                "{{type: in_blob, masks: [{}], fallback_masks: [{{type: from_fixed, value: \"0x00\"}}]}}",
                wrap(rest, mask)
            )
        }
        _ => {
            let (fallback, path) = path.strip_prefix(&[Step::Json]).map_or(("", path), |path| {
                (", fallback_masks: [{type: imitate_unique}]", path)
            });
            let word = |step: &Step| match step {
                Step::Field(name) => Some(serde_json::Value::from(name.as_str()).to_string()),
                Step::Each => Some("\"*\"".into()),
                _ => None,
            };
            let steps: Vec<String> = path.iter().map_while(word).collect();
            let masks = wrap(&path[steps.len()..], mask);
            format!(
                "{{type: json, transforms: [{{path: [{}], on_missing: skip, masks: [{masks}]}}]{fallback}}}",
                steps.join(", ")
            )
        }
    }
}
