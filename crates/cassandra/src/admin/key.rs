//! A denylist key on its way to an MBean. Such keys are the only user data that goes through JMX.

use super::{JmxConfig, UnsafeKey};

/// A key in the MBean's syntax, in a form that reaches the node unchanged.
#[derive(Clone)]
pub struct KeyArgument(String);

impl KeyArgument {
    pub fn new(config: &JmxConfig, key_string: &str) -> Result<Self, UnsafeKey> {
        config.transport.key_argument(key_string).map(Self)
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}
