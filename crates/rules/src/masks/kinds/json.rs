use cassmask_model::vint;

use super::prelude::*;
use crate::{
    masks::{
        document::{Opened, Path, Side, Trail},
        limits,
    },
    yaml::Fields,
};

pub const DEFINITION: Definition = Definition {
    name: "json",
    summary: "Masks places inside JSON text, a collection, a tuple, a UDT or a vector. The rest stays byte for byte.",
    takes: Takes {
        words: "text or a blob that holds JSON, or a collection, tuple, UDT or vector",
        test: |ty| ty.is_text() || ty.is_nested() || *ty == CqlType::Blob,
    },
    params: &[
        Param::required(
            "transforms",
            Shape::Objects(TRANSFORM),
            "The places and their masks, in order.",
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

struct Transform {
    path: Path,
    mask: Mask,
    on_null: &'static str,
    skips_missing: bool,
    force_consistency: bool,
    advance_hash: bool,
    hash_sources: Vec<Path>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let nodes = args.place("transforms").series(&["path"]);
    let transforms: Vec<_> = nodes
        .into_iter()
        .map(|node| Transform::bind(args, node))
        .collect();
    let fallback = args.get("fallback_masks").map(|node| {
        args.binder
            .pipeline(node, args.input.clone(), args.input.as_ref())
    });
    let fallback = fallback.map_or(Some(None), |mask| mask.map(Some))?;
    let transforms: Vec<Transform> = transforms.into_iter().collect::<Option<_>>()?;
    if transforms.is_empty() {
        return args.refuse(
            "transforms",
            "`transforms` is empty",
            "give a `path` and its `masks`",
        );
    }
    let inner = || transforms.iter().map(|it| &it.mask).chain(&fallback);
    let nesting = args.nesting(inner())?;
    let one_to_one = inner().all(|mask| mask.one_to_one);
    let mask = Mask::transformer(move |value, context| {
        let mut document = match (Opened::document(&value), &fallback) {
            (Err(_), Some(fallback)) => return fallback.apply(value, context),
            (document, _) => document?,
        };
        for transform in &transforms {
            let edited = transform.descend(
                &Trail {
                    value: &document,
                    parent: None,
                },
                &transform.path.0,
                context,
                &mut 0,
            )?;
            document = edited.unwrap_or(document);
            limits::check_size(limits::size_of(&document))?;
            context.count_work(limits::size_of(&document))?;
        }
        Ok(Opened::stored(&value, document))
    });
    Some(Mask {
        one_to_one,
        ..nesting.around(mask)
    })
}

impl Transform {
    fn bind(args: &mut Args<'_, '_>, node: &Node) -> Option<Self> {
        let binder = &mut *args.binder;
        let fields = Fields::check(node, "a transform", TRANSFORM, &mut binder.findings)?;
        let path = binder.accept(Path::parse(fields.place("path")))?;
        if path.0.iter().any(|step| step == "..") {
            let finding = fields
                .place("path")
                .error("a transform's path cannot go up with `..`");
            return binder.refuse(finding.hint("write the path from the root of the document"));
        }
        let types = binder.accept(args.input.as_ref().map_or(Ok(Vec::new()), |root| {
            path.end_types(root, fields.place("path"))
        }))?;

        let outer_path = binder.own_path.replace(path.clone());
        let mask = binder.pipeline(fields.place("masks"), types.first().cloned(), types.first());
        let fits = |ty: &CqlType| {
            binder
                .pipeline(fields.place("masks"), Some(ty.clone()), Some(ty))
                .is_some()
        };
        let fits_all = mask.is_some() && types.iter().skip(1).all(fits);
        binder.own_path = outer_path;
        if !fits_all {
            return None;
        }

        let sources = fields
            .items("hash_sources")
            .iter()
            .map(|it| Path::parse(it.get("json_path").unwrap_or(it)));
        Some(Self {
            path,
            mask: mask?,
            on_null: fields.word("on_null")?,
            skips_missing: fields.word("on_missing")? == "skip",
            force_consistency: fields.flag("force_consistency"),
            advance_hash: fields.flag("advance_hash"),
            hash_sources: binder.accept(sources.collect())?,
        })
    }

    /// The value at the trail's end with everything under `steps` masked; none if nothing changed.
    fn descend(
        &self,
        trail: &Trail<'_>,
        steps: &[String],
        context: &Context<'_>,
        matches: &mut usize,
    ) -> Result<Option<Value>, MaskError> {
        match (trail.value.is_null(), self.on_null) {
            (true, "error") => {
                return Err(MaskError::Unfit(
                    "a document has a null where `on_null` is `error`",
                ));
            }
            (true, "mask") if steps.is_empty() => {}
            (true, _) => return Ok(None),
            (false, _) => {}
        }
        let Some((step, rest)) = steps.split_first() else {
            *matches += 1;
            return self
                .mask_at(trail, context, *matches - 1)
                .map(|new| (new != *trail.value).then_some(new));
        };
        let missing = || {
            if self.skips_missing {
                Ok(None)
            } else {
                Err(MaskError::Missing(self.path.to_string()))
            }
        };
        let Some(opened) = Opened::of(trail.value)? else {
            return missing();
        };
        let chosen = opened.select(step)?;
        if chosen.is_empty() && step != "*" {
            return missing();
        }
        let mut edits = Vec::new();
        let mut size = 0;
        for index in chosen {
            let member = Trail {
                value: &opened.value(index)?,
                parent: Some(trail),
            };
            if let Some(new) = self.descend(&member, rest, context, matches)? {
                size += limits::size_of(&new);
                limits::check_size(size)?;
                edits.push((index, new));
            }
        }
        if edits.is_empty() {
            Ok(None)
        } else {
            opened.edited(Side::Value, edits).map(Some)
        }
    }

    fn mask_at(
        &self,
        trail: &Trail<'_>,
        context: &Context<'_>,
        index: usize,
    ) -> Result<Value, MaskError> {
        let mut material = Vec::new();
        for source in &self.hash_sources {
            vint::put_bytes(&mut material, source.follow(trail)?.text().as_bytes());
        }
        if self.force_consistency {
            vint::put_bytes(&mut material, trail.value.text().as_bytes());
        }
        let context = if material.is_empty() {
            context.at(if self.advance_hash { index } else { 0 })
        } else {
            context.hashing(&material)
        };
        self.mask.apply(
            trail.value.clone(),
            &Context {
                trail: Some(trail),
                ..context
            },
        )
    }
}
