//! A value that is bound to a statement, as raw bytes whatever the column's type.

use std::borrow::Cow;

use scylla::{
    frame::response::result::ColumnType,
    serialize::{
        SerializationError,
        value::SerializeValue,
        writers::{CellWriter, WrittenCellProof},
    },
};

#[derive(Clone)]
pub enum Bound<'a> {
    Unset,
    Null,
    Bytes(Cow<'a, [u8]>),
    Int(i32),
    Long(i64),
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Bound<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::Bytes(bytes.as_ref().into())
    }
}

impl SerializeValue for Bound<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        let written = match self {
            Self::Unset => Ok(writer.set_unset()),
            Self::Null => Ok(writer.set_null()),
            Self::Bytes(bytes) => writer.set_value(bytes),
            Self::Int(number) => writer.set_value(&number.to_be_bytes()),
            Self::Long(number) => writer.set_value(&number.to_be_bytes()),
        };
        written.map_err(SerializationError::new)
    }
}
