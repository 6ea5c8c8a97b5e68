//! Wraps the masks of a column's leaves in the masks that lead down to them.

use cassmask_model::cql::name;

use super::{
    choose::{Choice, IMITATE, Masks, SCRUB, UNIQUE, ZERO_BYTE},
    judged::JudgedLeaf,
    kind::{Kind, Ruling},
    leaves::Step,
};

pub struct Chosen<'a> {
    pub judged: &'a JudgedLeaf,
    pub choice: Choice,
}

impl Chosen<'_> {
    fn masks(&self) -> Option<&Masks> {
        match &self.choice {
            Choice::Mask(masks) => Some(masks),
            Choice::Keep | Choice::NoneFits => None,
        }
    }

    fn step(&self, depth: usize) -> Option<&Step> {
        self.judged.path.get(depth)
    }

    /// Whether the leaf needs more than `scrub`.
    fn is_replaced(&self) -> bool {
        self.masks().is_some_and(|masks| masks.series != SCRUB)
    }
}

/// What becomes of one column.
#[derive(Default)]
pub struct ColumnMasks {
    /// The items of the rule's `masks`, each as its lines. Empty if the column needs no rule.
    pub masks: Vec<String>,
    /// For `keep`: the column's name, or paths into it.
    pub kept: Vec<String>,
    pub draws: bool,
    pub can_fail: bool,
}

/// `column` is shown as CQL needs it. With `is_partial`, the ruleset decides the other leaves.
pub fn column_masks(column: &str, leaves: &[&Chosen<'_>], is_partial: bool) -> ColumnMasks {
    let mut result = ColumnMasks::default();
    if let [only] = leaves
        && only.judged.path.is_empty()
        && let Some(masks) = only.masks()
    {
        result.masks = vec![masks.series.clone()];
        result.draws = masks.draws;
        result.can_fail = masks.can_fail;
        return result;
    }

    // Any text can stand in a document or a map, whatever the sample shows.
    if !is_partial && !leaves.iter().any(|leaf| leaf.is_replaced()) {
        let is_open =
            |leaf: &&Chosen<'_>| leaf.masks().is_some() || leaf.judged.path.contains(&Step::Json);
        if leaves.iter().any(is_open) {
            result.masks = vec![SCRUB.into()];
        } else {
            result.kept = vec![column.into()];
        }
        return result;
    }

    let mut wrapper = Wrapper {
        column,
        is_partial,
        kept: Vec::new(),
    };
    result.masks = wrapper.masks_at(0, leaves);
    result.kept = wrapper.kept;
    result.can_fail = leaves
        .iter()
        .any(|leaf| leaf.step(0) == Some(&Step::Json) && !is_partial);
    result
}

struct Wrapper<'a> {
    column: &'a str,
    is_partial: bool,
    kept: Vec<String>,
}

type Leaves<'a, 'b> = [&'a Chosen<'b>];

/// The leaves whose step at this depth passes the test.
fn select<'a, 'b>(
    leaves: &Leaves<'a, 'b>,
    depth: usize,
    test: impl Fn(&Step) -> bool,
) -> Vec<&'a Chosen<'b>> {
    let mut selected = leaves.to_vec();
    selected.retain(|leaf| leaf.step(depth).is_some_and(&test));
    selected
}

impl Wrapper<'_> {
    /// The masks for one place. The leaves are those at it and below it, so they share `depth` steps.
    fn masks_at(&mut self, depth: usize, leaves: &Leaves<'_, '_>) -> Vec<String> {
        let own = leaves.iter().find(|leaf| leaf.step(depth).is_none());
        if let (Some(own), 1) = (own, leaves.len()) {
            return self.leaf_masks(own);
        }
        // Where only some values are documents, the fallback takes the others.
        let own_series = own.map(|leaf| leaf.masks().map_or(SCRUB, |masks| &masks.series));

        let in_blob = select(leaves, depth, |step| *step == Step::Text);
        if !in_blob.is_empty() {
            let mut inner = self.masks_at(depth + 1, &in_blob).join(", ");
            if inner.is_empty() {
                return Vec::new();
            }
            inner = format!("masks: [{inner}], fallback_masks: [{ZERO_BYTE}]");
            return vec![format!("{{type: in_blob, {inner}}}")];
        }

        let in_text = select(leaves, depth, |step| *step == Step::Json);
        if in_text.is_empty() {
            return self.container_masks(depth, leaves, own_series);
        }
        if in_text.len() + usize::from(own.is_some()) < leaves.len() {
            // The place is a document in some rows, and a text that holds one in others.
            return vec![IMITATE.into()];
        }
        self.container_masks(depth + 1, &in_text, own_series.or(Some(UNIQUE)))
    }

    fn leaf_masks(&mut self, leaf: &Chosen<'_>) -> Vec<String> {
        if let Some(masks) = leaf.masks() {
            return vec![masks.series.clone()];
        }
        if !leaf.judged.path.contains(&Step::Keys) {
            self.kept.push(kept_path(self.column, &leaf.judged.path));
        }
        Vec::new()
    }

    fn container_masks(
        &mut self,
        depth: usize,
        leaves: &Leaves<'_, '_>,
        fallback: Option<&str>,
    ) -> Vec<String> {
        let mut transforms = Vec::new();
        self.add_transforms(depth, leaves, &[], &mut transforms);

        // The type does not tell which paths other rows have.
        let has_open_paths = leaves.iter().any(|leaf| {
            let has_entry = matches!(leaf.step(depth), Some(Step::Entry(_)));
            leaf.judged.path[..depth].contains(&Step::Json)
                || (has_entry && names_entries(leaves, depth))
        });
        let masks_others = has_open_paths && !self.is_partial;

        let mut masks = Vec::new();
        if masks_others || !transforms.is_empty() {
            masks.push(json_mask(&transforms, masks_others, fallback));
        }

        let keys = select(leaves, depth, |step| *step == Step::Keys);
        if keys.iter().any(|leaf| leaf.masks().is_some()) {
            let inner = self.masks_at(depth + 1, &keys).join(", ");
            masks.push(format!("{{type: map_keys, masks: [{inner}]}}"));
        }
        masks
    }

    /// Adds a transform for each member that needs one. `above` leads from the `json` mask to here.
    fn add_transforms(
        &mut self,
        depth: usize,
        leaves: &Leaves<'_, '_>,
        above: &[String],
        transforms: &mut Vec<String>,
    ) {
        for (name, members) in members(leaves, depth) {
            let path = [above, &[serde_json::Value::from(name).to_string()]].concat();
            let is_plain_container = members.iter().all(|leaf| match leaf.step(depth + 1) {
                Some(Step::Field(_) | Step::Each) => true,
                Some(Step::Keys) => leaf.masks().is_none(),
                Some(Step::Entry(_) | Step::Json | Step::Text) | None => false,
            });
            if is_plain_container {
                self.add_transforms(depth + 1, &members, &path, transforms);
                continue;
            }

            let masks = self.masks_at(depth + 1, &members).join(", ");
            if masks.is_empty() {
                continue;
            }
            let mut settings = format!("path: [{}], on_missing: skip", path.join(", "));
            if matches!(members[..], [only] if only.masks().is_some_and(|masks| masks.draws)) {
                settings += ", force_consistency: true";
            }
            transforms.push(format!("{{{settings}, masks: [{masks}]}}"));
        }
    }
}

/// Whether a map's personal values are known by their keys, as in `{'phone': ..., 'colour': ...}`.
fn names_entries(leaves: &Leaves<'_, '_>, depth: usize) -> bool {
    let is_personal = |leaf: &&Chosen<'_>| matches!(leaf.judged.ruling, Ruling::Personal(kind) if kind != Kind::Prose);
    let entries = select(leaves, depth, |step| matches!(step, Step::Entry(_)));
    let others = select(leaves, depth, |step| *step == Step::Each);
    !entries.is_empty() && !others.iter().any(is_personal)
}

/// The leaves below a place, by the name that selects them there.
fn members<'a, 'b>(leaves: &Leaves<'a, 'b>, depth: usize) -> Vec<(String, Vec<&'a Chosen<'b>>)> {
    let by_entry = names_entries(leaves, depth);
    // `*` would select the named fields of a JSON object too, so `others: mask` takes its place.
    let has_fields = !select(leaves, depth, |step| matches!(step, Step::Field(_))).is_empty();

    let mut members: Vec<(String, Vec<&Chosen<'_>>)> = Vec::new();
    for leaf in leaves {
        let name = match leaf.step(depth) {
            Some(Step::Field(name)) => name,
            Some(Step::Entry(name)) if by_entry => name,
            Some(Step::Each) if !by_entry && !has_fields => "*",
            _ => continue,
        };
        match members.iter_mut().find(|(known, _)| known == name) {
            Some((_, group)) => group.push(leaf),
            None => members.push((name.to_owned(), vec![leaf])),
        }
    }
    members
}

fn json_mask(transforms: &[String], masks_others: bool, fallback: Option<&str>) -> String {
    let mut settings = vec!["type: json".to_owned()];
    if masks_others {
        settings.push("others: mask".into());
    }
    if let Some(fallback) = fallback {
        settings.push(format!("fallback_masks: [{fallback}]"));
    }
    if !transforms.is_empty() {
        let lines = transforms.join(",\n").replace('\n', "\n  ");
        settings.push(format!("transforms: [\n  {lines}]"));
    }
    format!("{{{}}}", settings.join(", "))
}

fn kept_path(column: &str, path: &[Step]) -> String {
    let mut shown = column.to_owned();
    for step in path {
        match step {
            Step::Each => shown += ".*",
            Step::Field(field) | Step::Entry(field) => {
                let is_plain = field
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c));
                shown.push('.');
                shown += &if is_plain {
                    field.clone()
                } else {
                    name::quote(field)
                };
            }
            Step::Keys | Step::Json | Step::Text => {}
        }
    }
    shown
}
