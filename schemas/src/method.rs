//! What a JSON-RPC method is, and the macro that declares one.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

/// What a caller must be allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    Read,
    Write,
}

/// A method, represented by its parameters.
pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const ACCESS: Access;
    /// The parameters' names in positional order.
    const PARAMS: &'static [&'static str];
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
}

/// Declares a method and its parameters, which are strict: an unknown name is an error.
macro_rules! method {
    ($(#[$meta:meta])* $access:ident $name:literal $type:ident {
        $($(#[$field_meta:meta])* $field:ident: $field_type:ty),* $(,)?
    } -> $output:ty) => {
        $(#[$meta])*
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $type {
            $($(#[$field_meta])* pub $field: $field_type),*
        }

        impl $crate::Method for $type {
            const NAME: &'static str = $name;
            const ACCESS: $crate::Access = $crate::Access::$access;
            const PARAMS: &'static [&'static str] = &[$(stringify!($field)),*];
            type Output = $output;
        }
    };
}
pub(crate) use method;
