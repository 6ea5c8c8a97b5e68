//! The bytes that say what comes next in a stream, and the flags of a class.

pub const NULL: u8 = 0x70;
pub const REFERENCE: u8 = 0x71;
pub const CLASS_DESCRIPTOR: u8 = 0x72;
pub const OBJECT: u8 = 0x73;
pub const STRING: u8 = 0x74;
pub const ARRAY: u8 = 0x75;
pub const CLASS: u8 = 0x76;
pub const BLOCK: u8 = 0x77;
pub const END_OF_CUSTOM_DATA: u8 = 0x78;
pub const LONG_BLOCK: u8 = 0x7a;
pub const ABORTED: u8 = 0x7b;
pub const LONG_STRING: u8 = 0x7c;
pub const PROXY_DESCRIPTOR: u8 = 0x7d;
pub const ENUM: u8 = 0x7e;

/// The class writes custom data after its fields.
pub const HAS_CUSTOM_DATA: u8 = 0x01;
pub const SERIALIZABLE: u8 = 0x02;
/// The class writes only custom data, for its ancestors too.
pub const EXTERNALIZABLE: u8 = 0x04;
