//! The mask `json`: applies masks at paths inside a document or a nested value.

use cassmask_model::{Finding, vint};

use super::{imitate, prelude::*};
use crate::{
    masks::{
        Action, OtherPaths, Reach, Step, Target, below,
        document::{Opened, Side},
        error::check_size,
        limits,
        other_paths::OtherPathsMask,
        path::{Path, Trail},
    },
    yaml::Fields,
};

pub const DEFINITION: Definition = Definition {
    name: "json",
    summary: "Masks places inside JSON text, a collection, a tuple, a UDT or a vector. The rest \
              stays byte for byte.",
    takes: Takes {
        words: "text or a blob that holds JSON, or a collection, tuple, UDT or vector",
        test: |ty| ty.is_text() || ty.is_nested() || *ty == CqlType::Blob,
    },
    params: &[
        Param::optional(
            "transforms",
            Shape::Objects(TRANSFORM),
            "The places and their masks, in order.",
        ),
        Param::optional(
            "others",
            Shape::OneOf(&["mask", "keep"]),
            "For the paths that neither a transform nor `keep` names: `mask` applies `imitate` to \
             each text and number, and `keep` leaves them. Default: such a path stops the run.",
        ),
        Param::optional(
            "fallback_masks",
            Shape::Masks,
            "For text that is not JSON. Default: it stops the run.",
        ),
    ],
    example: Example {
        column: "text",
        params: r#"transforms: [{path: [phones, "*"], masks: [{type: imitate}]}]"#,
        input: r#"{"v": 1.10,  "phones": ["555-0100", "555-0199"]}"#,
        output: r#"{"v": 1.10,  "phones": ["290-5949", "978-9921"]}"#,
    },
    bind,
};

const TRANSFORM: &[Param] = &[
    Param::required(
        "path",
        Shape::Any,
        r#"Keys, field names and indexes from the root; `"*"` means all, and `[]` the root."#,
    ),
    MASKS,
    Param::or(
        "on_null",
        Shape::OneOf(&["skip", "error", "mask"]),
        "skip",
        "What to do with a null there.",
    ),
    Param::or(
        "on_missing",
        Shape::OneOf(&["error", "skip"]),
        "error",
        "What to do if the path leads nowhere.",
    ),
    Param::or(
        "force_consistency",
        Shape::Flag,
        "false",
        "Equal values give equal results, in every row.",
    ),
    Param::optional(
        "hash_sources",
        Shape::Any,
        "Paths, as `from_json_path` takes them, whose values decide the result.",
    ),
    Param::or(
        "advance_hash",
        Shape::Flag,
        "true",
        "Give each match in a document a result of its own.",
    ),
];

const NULL_REFUSED: MaskError =
    MaskError::Unfit("a document has a null where `on_null` is `error`");

enum OnNull {
    Skip,
    Error,
    Mask,
}

struct Transform {
    path: Path,
    mask: Mask,
    on_null: OnNull,
    skips_missing: bool,
    force_consistency: bool,
    advance_hash: bool,
    hash_sources: Vec<Path>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    // Everything is bound before anything fails, so that all mistakes are reported.
    let mut transforms = Vec::new();
    if let Some(list) = args.get("transforms") {
        for node in list.series(&["path"]) {
            transforms.push(Transform::bind(args, node));
        }
    }
    let input = args.input.clone();
    let fallback = match args.get("fallback_masks") {
        Some(node) => Some(args.nested_series(node, input.clone(), input.as_ref())?),
        None => None,
    };

    let transforms: Vec<Transform> = transforms.into_iter().collect::<Option<_>>()?;
    let other_paths = match args.word("others") {
        Some("mask") => OtherPaths::Mask,
        Some(_) => OtherPaths::Keep,
        None => OtherPaths::Undecided,
    };
    if transforms.is_empty() && other_paths != OtherPaths::Mask {
        return args.refuse(
            "transforms",
            "`transforms` is empty",
            "give a `path` and its `masks`, or write `others: mask`",
        );
    }

    let mut reaches: Vec<Reach> = transforms.iter().flat_map(Transform::reaches).collect();
    let others = (other_paths == OtherPaths::Mask).then(|| bind_others(args, &reaches));

    let inner: Vec<&Mask> = transforms
        .iter()
        .map(|transform| &transform.mask)
        .chain(&fallback)
        .chain(others.iter().map(|others| &others.imitate))
        .collect();
    let one_to_one = inner.iter().all(|mask| mask.one_to_one);
    let nesting = args.nesting(inner)?;

    let mask =
        Mask::transformer(
            move |value, context| match (Opened::document(&value), &fallback) {
                (Ok(document), _) => {
                    let mut masked = apply_all(&transforms, document, context)?;
                    if let Some(others) = &others {
                        masked = others.apply(masked, context)?;
                    }
                    Ok(Opened::stored(&value, masked))
                }
                (Err(_), Some(fallback)) => fallback.apply(value, context),
                (Err(error), None) => Err(error),
            },
        );
    let mask = nesting.around(mask).with_one_to_one(one_to_one);

    reaches.push(Reach {
        action: Action::Opens(other_paths),
        generates: false,
        one_to_one: false,
        ..mask.whole_reach(vec![DEFINITION.name], false)
    });
    Some(mask.with_reaches(reaches))
}

/// `reaches` are those of the transforms.
fn bind_others(args: &mut Args<'_, '_>, reaches: &[Reach]) -> OtherPathsMask {
    let mut decided = Vec::new();
    for reach in reaches {
        if reach.action != Action::Opens(OtherPaths::Undecided) {
            decided.push(reach.path.clone());
        }
    }

    let binder = &mut *args.binder;
    for (column, kept) in &binder.kept_paths {
        if binder.column_name.as_ref() == Some(column)
            && let Some(rest) = below(kept, &binder.place)
        {
            // What the mask replaces now depends on `keep`, so a change there is a change of the rules.
            Step::fingerprint(rest, &mut binder.fingerprint);
            decided.push(rest.to_vec());
        }
    }

    OtherPathsMask {
        imitate: imitate::with_defaults(args),
        decided,
    }
}

/// Only the first step goes into a text. JSON inside a text further down takes another `json` mask.
fn steps_of(path: &Path) -> Vec<Step> {
    let step = |(index, name): (usize, &String)| Step {
        target: Target::Member(name.clone()),
        opens_text: index == 0,
    };
    path.0.iter().enumerate().map(step).collect()
}

fn apply_all(
    transforms: &[Transform],
    mut document: Value,
    context: &Context<'_>,
) -> Result<Value, MaskError> {
    for transform in transforms {
        let root = Trail::root(&document);
        let mut match_count = 0;
        if let Some(edited) =
            transform.descend(&root, &transform.path.0, context, &mut match_count)?
        {
            document = edited;
        }

        let size = limits::size_of(&document);
        check_size(size)?;
        context.count_work(size)?;
    }
    Ok(document)
}

/// Binds the masks for each type that the path can end at, and returns those for the first type.
fn bind_for_types(args: &mut Args<'_, '_>, masks: &Node, types: &[CqlType]) -> Option<Mask> {
    let mask = args.nested_series(masks, types.first().cloned(), types.first())?;
    for ty in types.iter().skip(1) {
        args.nested_series(masks, Some(ty.clone()), Some(ty))?;
    }
    Some(mask)
}

/// A hash source is a path, alone or under the key `json_path`.
fn parse_hash_source(node: &Node) -> Result<Path, Finding> {
    Path::parse(node.get("json_path").unwrap_or(node))
}

impl Transform {
    fn bind(args: &mut Args<'_, '_>, node: &Node) -> Option<Self> {
        let binder = &mut *args.binder;
        let fields = Fields::check(node, "a transform", TRANSFORM, &mut binder.findings)?;

        let path_node = fields.place("path");
        let path = binder.accept(Path::parse(path_node))?;
        if path.0.iter().any(|step| step == "..") {
            let finding = path_node.error("a transform's path cannot go up with `..`");
            return binder.refuse(finding.hint("write the path from the root of the document"));
        }
        let types = match &args.input {
            Some(root) => binder.accept(path.end_types(root, path_node))?,
            None => Vec::new(),
        };

        let outer_path = binder.transform_path.replace(path.clone());
        let outer_depth = binder.place.len();
        binder.place.extend(steps_of(&path));
        let mask = bind_for_types(args, fields.place("masks"), &types);
        let binder = &mut *args.binder;
        binder.place.truncate(outer_depth);
        binder.transform_path = outer_path;
        let mask = mask?;

        let on_null = match fields.word("on_null")? {
            "error" => OnNull::Error,
            "mask" => OnNull::Mask,
            _ => OnNull::Skip,
        };
        let hash_sources = fields.items("hash_sources").iter().map(parse_hash_source);

        Some(Self {
            path,
            mask,
            on_null,
            skips_missing: fields.word("on_missing")? == "skip",
            force_consistency: fields.flag("force_consistency"),
            advance_hash: fields.flag("advance_hash"),
            hash_sources: binder.accept(hash_sources.collect())?,
        })
    }

    fn reaches(&self) -> Vec<Reach> {
        let steps = steps_of(&self.path);
        let has_own_material = !self.hash_sources.is_empty() || self.force_consistency;

        let mut reaches = Vec::new();
        for inner in &self.mask.reaches {
            let mut reach = inner.under(&steps);
            if has_own_material && !reach.one_to_one {
                reach.generates = !self.hash_sources.is_empty();
            }
            reaches.push(reach);
        }
        reaches
    }

    /// The value at the trail's end with everything under `steps` masked; none if nothing changed.
    fn descend(
        &self,
        trail: &Trail<'_>,
        steps: &[String],
        context: &Context<'_>,
        match_count: &mut usize,
    ) -> Result<Option<Value>, MaskError> {
        if trail.value.is_null() {
            match self.on_null {
                OnNull::Error => return Err(NULL_REFUSED),
                OnNull::Mask if steps.is_empty() => {}
                OnNull::Mask | OnNull::Skip => return Ok(None),
            }
        }

        let Some((step, later_steps)) = steps.split_first() else {
            let new = self.mask_match(trail, context, *match_count)?;
            *match_count += 1;
            return Ok((new != *trail.value).then_some(new));
        };

        let Some(opened) = Opened::of(trail.value)? else {
            return self.on_missing();
        };
        let selected = opened.select(step)?;
        if selected.is_empty() && step != "*" {
            return self.on_missing();
        }

        let mut edits = Vec::new();
        let mut size = 0;
        for index in selected {
            let member = Trail {
                value: &opened.value(index)?,
                parent: Some(trail),
            };
            if let Some(new) = self.descend(&member, later_steps, context, match_count)? {
                size += limits::size_of(&new);
                check_size(size)?;
                edits.push((index, new));
            }
        }

        if edits.is_empty() {
            return Ok(None);
        }
        opened.edited(Side::Value, edits).map(Some)
    }

    fn on_missing(&self) -> Result<Option<Value>, MaskError> {
        if self.skips_missing {
            Ok(None)
        } else {
            Err(MaskError::Missing(self.path.to_string()))
        }
    }

    /// Masks the value at the trail's end, which is the document's `index`th match.
    fn mask_match(
        &self,
        trail: &Trail<'_>,
        context: &Context<'_>,
        index: usize,
    ) -> Result<Value, MaskError> {
        let mut material = Vec::new();
        for source in &self.hash_sources {
            let deciding = source.follow(trail)?;
            vint::put_bytes(&mut material, deciding.text().as_bytes());
        }
        if self.force_consistency {
            vint::put_bytes(&mut material, trail.value.text().as_bytes());
        }

        let mut context = if !material.is_empty() {
            context.hashing(&material)
        } else if self.advance_hash {
            context.for_match(index)
        } else {
            context.for_match(0)
        };
        context.trail = Some(trail);

        self.mask.apply(trail.value.clone(), &context)
    }
}
