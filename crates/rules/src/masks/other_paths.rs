//! `others: mask`: imitates each text and number of a document that nothing else decides.

use cassmask_model::cql::{CqlType, Value};

use super::{
    context::Context,
    document::{Opened, Side},
    error::MaskError,
    limits,
    mask::Mask,
    reach::Step,
};

pub struct OtherPathsMask {
    pub imitate: Mask,
    /// The paths that have a transform or a place under `keep`.
    pub decided: Vec<Vec<Step>>,
}

impl OtherPathsMask {
    pub fn apply(&self, document: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let decided: Vec<&[Step]> = self.decided.iter().map(Vec::as_slice).collect();
        let masked = self.descend(&document, &decided, context, 0)?;
        Ok(masked.unwrap_or(document))
    }

    /// `decided` has what is left of each path that leads here. None if nothing changed.
    fn descend(
        &self,
        value: &Value,
        decided: &[&[Step]],
        context: &Context<'_>,
        depth: usize,
    ) -> Result<Option<Value>, MaskError> {
        if value.is_blank() || decided.iter().any(|path| path.is_empty()) {
            return Ok(None);
        }
        if depth > limits::MAX_JSON_DEPTH {
            return Err(MaskError::TooDeep);
        }
        if let Some(opened) = Opened::of(value)? {
            return self.mask_members(&opened, decided, context, depth);
        }

        let mut inside_text = decided.to_vec();
        inside_text.retain(|path| path[0].opens_text);
        // A blob is not imitated whole, so the JSON in it is masked value by value.
        if (!inside_text.is_empty() || matches!(value, Value::Blob(_)))
            && let Some(document) = Opened::json_inside(value)
        {
            let masked = self.descend(&document, &inside_text, context, depth)?;
            return Ok(masked.map(|masked| Opened::stored(value, masked)));
        }

        if !is_imitated(value) {
            return Ok(None);
        }
        self.imitate.apply(value.clone(), context).map(Some)
    }

    fn mask_members(
        &self,
        opened: &Opened<'_>,
        decided: &[&[Step]],
        context: &Context<'_>,
        depth: usize,
    ) -> Result<Option<Value>, MaskError> {
        let mut edits = Vec::new();
        for index in 0..opened.count() {
            // A duration is held as text, but is none.
            if opened.member_type(index) == Some(&CqlType::Duration) {
                continue;
            }

            let key = opened.key(index)?;
            let key = key.as_ref().map(Value::text);
            let below: Vec<&[Step]> = decided
                .iter()
                .filter(|path| path[0].selects(key.as_deref(), index, opened.count()))
                .map(|path| &path[1..])
                .collect();

            let member = opened.value(index)?;
            if let Some(masked) = self.descend(&member, &below, context, depth + 1)? {
                edits.push((index, masked));
            }
        }

        if edits.is_empty() {
            return Ok(None);
        }
        opened.edited(Side::Value, edits).map(Some)
    }
}

/// Whether `others: mask` replaces a value of this kind.
pub fn is_imitated(value: &Value) -> bool {
    matches!(
        value,
        Value::Text(_) | Value::Int(_) | Value::Decimal(_) | Value::Float(_)
    )
}
