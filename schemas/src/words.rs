//! Displays an enum as its name on the wire, with spaces for underscores.

/// Implements `Display` for enums whose variants serialise as text.
macro_rules! display_as_words {
    ($($type:ty),*) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let value = serde_json::to_value(self).map_err(|_| std::fmt::Error)?;
                let name = value.as_str().ok_or(std::fmt::Error)?;
                f.pad(&name.replace('_', " "))
            }
        }
    )*};
}
pub(crate) use display_as_words;
