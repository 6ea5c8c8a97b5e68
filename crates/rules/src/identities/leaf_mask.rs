//! Applies an identity's masks to each of its values in a column, so that every column gets the
//! same result for the same value.

use std::sync::Arc;

use cassmask_model::{cql::Value, vint};

use super::{
    job::Identities,
    site::{Edit, Site},
    table::{IdentityColumn, TableIdentities},
};
use crate::{
    masks::{Binder, Context, Mask, MaskError, column_masks},
    ruleset::DeclaredIdentity,
    yaml::Node,
};

/// The mask for a whole cell of the column. None if the identity has no masks, or wrong ones.
pub fn bind_leaf_mask(
    binder: &mut Binder<'_>,
    table: &TableIdentities,
    column: &IdentityColumn,
    declared: &DeclaredIdentity,
) -> Option<Mask> {
    let column_name = table.schema.columns[column.position].name.clone();
    binder.start_rule(Some(column_name), Some(column.site.ty.clone()));

    let mask = bind_series(binder, declared.masks()?);
    let fallback = match declared.node.get("fallback_masks") {
        Some(masks) if !masks.is_null() => Some(bind_series(binder, masks)?),
        _ => None,
    };
    let mask = mask?;

    let path = column.site.path();
    let mut reaches = Vec::new();
    for reach in mask.reaches_with(fallback.as_ref()) {
        reaches.push(reach.under(&path));
    }

    let masker = LeafMasker {
        job: table.job.clone(),
        identity: column.identity,
        site: column.site.clone(),
        fallback,
    };
    let mask = mask.applied_by(move |mask, value, context| masker.mask_cell(mask, value, context));
    Some(mask.with_reaches(reaches))
}

fn bind_series(binder: &mut Binder<'_>, masks: &Node) -> Option<Mask> {
    binder.reads.clear();
    let mask = column_masks(binder, masks)?;

    if !binder.reads.is_empty() || mask.uses_scrub() {
        let finding = masks.error("an identity's masks cannot read a column, or use `scrub`");
        let hint = "its columns join only if the result depends on the value alone";
        return binder.refuse(finding.hint(hint));
    }
    Some(mask)
}

struct LeafMasker {
    job: Arc<Identities>,
    identity: usize,
    site: Site,
    fallback: Option<Mask>,
}

impl LeafMasker {
    fn mask_cell(
        &self,
        mask: &Mask,
        value: Value,
        context: &Context<'_>,
    ) -> Result<Value, MaskError> {
        let (ty, bytes) = match &value {
            Value::Nested(ty, bytes) if !self.site.steps.is_empty() => (ty, bytes),
            _ => return self.mask_value(mask, value, context),
        };

        let edit = self.site.edit(bytes, &mut |old| {
            let new = self.mask_value(mask, old, context)?;
            let encoded = new.encode(&self.site.ty).map_err(MaskError::Output)?;
            Ok(encoded.map_or(Edit::Remove, Edit::Replace))
        })?;
        Ok(match edit {
            Edit::Keep => value,
            Edit::Replace(bytes) => Value::Nested(ty.clone(), bytes),
            Edit::Remove => Value::Null,
        })
    }

    fn mask_value(
        &self,
        mask: &Mask,
        value: Value,
        context: &Context<'_>,
    ) -> Result<Value, MaskError> {
        if value.is_blank() || self.job.is_exempt(self.identity, &value) {
            return Ok(value);
        }
        let Some(fallback) = &self.fallback else {
            return self.apply(mask, value, context);
        };

        let masked = self.apply(mask, value.clone(), context);
        masked.or_else(|_| self.apply(fallback, value, context))
    }

    fn apply(&self, mask: &Mask, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let masked = self.apply_once(mask, value, context)?;

        let folding = &self.job.list[self.identity].comparison.folding;
        if !mask.one_to_one && !folding.merges_values() {
            return Ok(masked);
        }
        let is_exempt = |value: &Value| self.job.is_exempt(self.identity, value);
        let again = |value| self.apply_once(mask, value, context);
        self.job.step_past_exempt(is_exempt, masked, again)
    }

    /// Gives the result as the column will hold it.
    fn apply_once(
        &self,
        mask: &Mask,
        value: Value,
        context: &Context<'_>,
    ) -> Result<Value, MaskError> {
        let masked = if mask.generates {
            // Such a mask would draw from the row's key, which differs from table to table.
            let text = self.job.list[self.identity].comparison.text(&value);
            let mut material = Vec::new();
            vint::put_bytes(&mut material, text.as_bytes());
            mask.apply(value, &context.hashing(&material))?
        } else {
            mask.apply(value, context)?
        };

        let bytes = masked.encode(&self.site.ty).map_err(MaskError::Output)?;
        Ok(Value::decode(&self.site.ty, bytes.as_deref())?)
    }
}
