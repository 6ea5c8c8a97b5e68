//! Writes the few classes that JMX calls take. A descriptor is repeated, and never referred to.

use super::{STREAM_HEADER, tag, utf};

/// A value for an operation or an attribute.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Boolean(bool),
    Int(i32),
    Text(&'a str),
    /// A `String[]`, which is also what `String...` takes.
    TextArray(&'a [&'a str]),
    /// A `List<String>`.
    TextList(&'a [&'a str]),
    /// Null, for a parameter of the type that is named.
    Null(&'static str),
}

impl Argument<'_> {
    /// The parameter's type, as an operation's signature spells it.
    pub(crate) fn java_type(&self) -> &'static str {
        match self {
            Self::Boolean(_) => "boolean",
            Self::Int(_) => "int",
            Self::Text(_) => "java.lang.String",
            Self::TextArray(_) => STRING_ARRAY.name,
            Self::TextList(_) => "java.util.List",
            Self::Null(java_type) => java_type,
        }
    }
}

struct Class {
    name: &'static str,
    /// The class's `serialVersionUID`.
    version: u64,
    flags: u8,
    /// The JVM's name for each field's type, and the field's own name.
    fields: &'static [(&'static str, &'static str)],
    parent: Option<&'static Class>,
}

impl Class {
    const fn plain(name: &'static str, version: u64) -> Self {
        Self {
            name,
            version,
            flags: tag::SERIALIZABLE,
            fields: &[],
            parent: None,
        }
    }
}

const BYTE_ARRAY: Class = Class::plain("[B", 0xacf3_17f8_0608_54e0);
const OBJECT_ARRAY: Class = Class::plain("[Ljava.lang.Object;", 0x90ce_589f_1073_296c);
const STRING_ARRAY: Class = Class::plain("[Ljava.lang.String;", 0xadd2_56e7_e91d_7b47);
const NUMBER: Class = Class::plain("java.lang.Number", 0x86ac_951d_0b94_e08b);
const BOOLEAN: Class = Class {
    fields: &[("Z", "value")],
    ..Class::plain("java.lang.Boolean", 0xcd20_7280_d59c_faee)
};
const INTEGER: Class = Class {
    fields: &[("I", "value")],
    parent: Some(&NUMBER),
    ..Class::plain("java.lang.Integer", 0x12e2_a0a4_f781_8738)
};
const ARRAY_LIST: Class = Class {
    flags: tag::SERIALIZABLE | tag::HAS_CUSTOM_DATA,
    fields: &[("I", "size")],
    ..Class::plain("java.util.ArrayList", 0x7881_d21d_99c7_619d)
};
const OBJECT_NAME: Class = Class {
    flags: tag::SERIALIZABLE | tag::HAS_CUSTOM_DATA,
    ..Class::plain("javax.management.ObjectName", 0x0f03_a71b_eb6d_15cf)
};
const ATTRIBUTE: Class = Class {
    fields: &[
        ("Ljava/lang/String;", "name"),
        ("Ljava/lang/Object;", "value"),
    ],
    ..Class::plain("javax.management.Attribute", 0x2279_b907_538b_3b0e)
};
const MARSHALLED_OBJECT: Class = Class {
    fields: &[("I", "hash"), ("[B", "locBytes"), ("[B", "objBytes")],
    ..Class::plain("java.rmi.MarshalledObject", 0x7cbd_1e97_ed63_fc3e)
};

/// Objects, one after another, without a stream's header.
#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
}

impl Writer {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn null(&mut self) {
        self.bytes.push(tag::NULL);
    }

    pub fn text(&mut self, text: &str) {
        let encoded = utf::encode(text);
        if let Ok(length) = u16::try_from(encoded.len()) {
            self.bytes.push(tag::STRING);
            self.bytes.extend(length.to_be_bytes());
        } else {
            self.bytes.push(tag::LONG_STRING);
            self.bytes.extend((encoded.len() as u64).to_be_bytes());
        }
        self.bytes.extend(encoded);
    }

    pub fn text_array(&mut self, texts: &[&str]) {
        self.start_array(&STRING_ARRAY, texts.len());
        for text in texts {
            self.text(text);
        }
    }

    pub fn object_array(&mut self, arguments: &[Argument<'_>]) {
        self.start_array(&OBJECT_ARRAY, arguments.len());
        for argument in arguments {
            self.argument(*argument);
        }
    }

    pub fn object_name(&mut self, name: &str) {
        self.start_object(&OBJECT_NAME);
        self.text(name);
        self.bytes.push(tag::END_OF_CUSTOM_DATA);
    }

    pub fn attribute(&mut self, name: &str, value: Argument<'_>) {
        self.start_object(&ATTRIBUTE);
        self.text(name);
        self.argument(value);
    }

    /// An object as a stream of its own, which the server reads with the MBean's class loader.
    pub fn marshalled(&mut self, object: &Self) {
        // The server needs neither the hash, nor the place from which classes could be loaded.
        self.start_object(&MARSHALLED_OBJECT);
        self.bytes.extend(0_i32.to_be_bytes());
        self.null();

        self.start_array(&BYTE_ARRAY, STREAM_HEADER.len() + object.bytes.len());
        self.bytes.extend(STREAM_HEADER);
        self.bytes.extend(&object.bytes);
    }

    fn argument(&mut self, argument: Argument<'_>) {
        match argument {
            Argument::Boolean(value) => {
                self.start_object(&BOOLEAN);
                self.bytes.push(value.into());
            }
            Argument::Int(value) => {
                self.start_object(&INTEGER);
                self.bytes.extend(value.to_be_bytes());
            }
            Argument::Text(text) => self.text(text),
            Argument::TextArray(texts) => self.text_array(texts),
            Argument::TextList(texts) => self.text_list(texts),
            Argument::Null(_) => self.null(),
        }
    }

    fn text_list(&mut self, texts: &[&str]) {
        self.start_object(&ARRAY_LIST);
        self.count(texts.len());

        // The custom data starts with the list's capacity.
        self.bytes.extend([tag::BLOCK, size_of::<u32>() as u8]);
        self.count(texts.len());
        for text in texts {
            self.text(text);
        }
        self.bytes.push(tag::END_OF_CUSTOM_DATA);
    }

    fn start_object(&mut self, class: &Class) {
        self.bytes.push(tag::OBJECT);
        self.descriptor(class);
    }

    fn start_array(&mut self, class: &Class, length: usize) {
        self.bytes.push(tag::ARRAY);
        self.descriptor(class);
        self.count(length);
    }

    fn descriptor(&mut self, class: &Class) {
        self.bytes.push(tag::CLASS_DESCRIPTOR);
        self.name(class.name);
        self.bytes.extend(class.version.to_be_bytes());
        self.bytes.push(class.flags);

        self.bytes.extend((class.fields.len() as u16).to_be_bytes());
        for (java_type, name) in class.fields {
            self.bytes.push(java_type.as_bytes()[0]);
            self.name(name);
            if java_type.starts_with(['L', '[']) {
                self.text(java_type);
            }
        }

        // RMI reads an object here, which says where the class could be loaded from.
        self.null();
        self.bytes.push(tag::END_OF_CUSTOM_DATA);

        match class.parent {
            Some(parent) => self.descriptor(parent),
            None => self.null(),
        }
    }

    /// The name of one of the classes above or of its field, which is short and in ASCII.
    fn name(&mut self, name: &'static str) {
        self.bytes.extend((name.len() as u16).to_be_bytes());
        self.bytes.extend(name.as_bytes());
    }

    fn count(&mut self, count: usize) {
        self.bytes.extend((count as u32).to_be_bytes());
    }
}
