//! The releases of Cassandra that the tests run against.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V4,
    V5,
}

impl Version {
    pub fn number(self) -> &'static str {
        match self {
            Self::V4 => "4.1.10",
            Self::V5 => "5.0.9",
        }
    }
}
