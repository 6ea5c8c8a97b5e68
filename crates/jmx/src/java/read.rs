//! Reads one object of any class from a stream, and not a byte more.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{
    Graph, Item, Malformed, Object,
    graph::{Class, Entry, Field, Part},
    limits::{Budget, MAX_DEPTH, deeper},
    tag, utf,
};
use crate::Error;

const FIRST_HANDLE: u32 = 0x7e_0000;

/// `input` stands just before the object's tag.
pub async fn read_object(
    input: &mut (dyn AsyncRead + Send + Unpin),
) -> Result<(Graph, Item), Error> {
    let mut reader = Reader {
        input,
        graph: Graph::default(),
        budget: Budget::default(),
    };
    let root = reader.item(0).await?;
    Ok((reader.graph, root))
}

struct Reader<'a> {
    input: &'a mut (dyn AsyncRead + Send + Unpin),
    graph: Graph,
    budget: Budget,
}

impl Reader<'_> {
    async fn item(&mut self, depth: usize) -> Result<Item, Error> {
        let tag = self.input.read_u8().await?;
        self.item_after(tag, depth).await
    }

    /// All recursion passes through here.
    fn item_after(&mut self, tag: u8, depth: usize) -> BoxFuture<'_, Result<Item, Error>> {
        async move {
            let depth = deeper(depth)?;
            let index = match tag {
                tag::NULL => return Ok(Item::Null),
                tag::REFERENCE => self.reference().await?,
                tag::STRING => {
                    let text = self.short_text().await?;
                    self.add(Entry::Text(text))?
                }
                tag::LONG_STRING => {
                    let length = self.input.read_u64().await?;
                    let text = utf::decode(&self.bytes(length).await?)?;
                    self.add(Entry::Text(text))?
                }
                tag::CLASS_DESCRIPTOR => self.class_descriptor(depth).await?,
                tag::PROXY_DESCRIPTOR => self.proxy_descriptor(depth).await?,
                tag::CLASS => {
                    let class = self.class(depth).await?;
                    self.add(Entry::Class(class))?
                }
                tag::ENUM => self.enum_constant(depth).await?,
                tag::ARRAY => self.array(depth).await?,
                tag::OBJECT => self.object(depth).await?,
                tag::ABORTED => return Err(Malformed::Aborted.into()),
                _ => return Err(Malformed::Unexpected("tag").into()),
            };
            Ok(Item::Handle(index))
        }
        .boxed()
    }

    /// Gives the entry the next handle.
    fn add(&mut self, entry: Entry) -> Result<usize, Malformed> {
        self.budget.charge::<Entry>(1)?;
        self.graph.entries.push(entry);
        Ok(self.graph.entries.len() - 1)
    }

    async fn reference(&mut self) -> Result<usize, Error> {
        let handle = self.input.read_u32().await?;
        match handle.checked_sub(FIRST_HANDLE) {
            Some(index) if (index as usize) < self.graph.entries.len() => Ok(index as usize),
            _ => Err(Malformed::Unexpected("handle").into()),
        }
    }

    /// Takes memory as the bytes arrive, and not as their length claims.
    async fn bytes(&mut self, length: u64) -> Result<Vec<u8>, Error> {
        const STEP: usize = 64 << 10;

        let length = usize::try_from(length).unwrap_or(usize::MAX);
        self.budget.charge::<u8>(length)?;

        let mut bytes = Vec::new();
        while bytes.len() < length {
            let filled = bytes.len();
            bytes.resize(length.min(filled + STEP), 0);
            self.input.read_exact(&mut bytes[filled..]).await?;
        }
        Ok(bytes)
    }

    async fn short_text(&mut self) -> Result<String, Error> {
        let length = self.input.read_u16().await?;
        Ok(utf::decode(&self.bytes(length.into()).await?)?)
    }

    async fn optional_class(&mut self, depth: usize) -> Result<Option<Arc<Class>>, Error> {
        let item = self.item(depth).await?;
        match (&item, self.graph.entry(&item)) {
            (Item::Null, _) => Ok(None),
            (_, Some(Entry::Class(class))) => Ok(Some(class.clone())),
            _ => Err(Malformed::Unexpected("value in place of a class").into()),
        }
    }

    async fn class(&mut self, depth: usize) -> Result<Arc<Class>, Error> {
        let class = self.optional_class(depth).await?;
        Ok(class.ok_or(Malformed::Unexpected("null in place of a class"))?)
    }

    async fn class_descriptor(&mut self, depth: usize) -> Result<usize, Error> {
        let name = self.short_text().await?;
        let _version = self.input.read_u64().await?;
        let index = self.add(Entry::Unfinished)?;
        let flags = self.input.read_u8().await?;

        let mut fields = Vec::new();
        for _ in 0..self.input.read_u16().await? {
            self.budget.charge::<Field>(1)?;
            let type_code = self.input.read_u8().await?;
            let name = self.short_text().await?;
            if matches!(type_code, b'L' | b'[') {
                let _type_name = self.item(depth).await?;
            }
            fields.push(Field { type_code, name });
        }

        let class = Class {
            name,
            flags,
            fields,
            parent: self.end_of_descriptor(depth).await?,
        };
        self.graph.entries[index] = Entry::Class(Arc::new(class));
        Ok(index)
    }

    async fn proxy_descriptor(&mut self, depth: usize) -> Result<usize, Error> {
        let index = self.add(Entry::Unfinished)?;
        for _ in 0..self.input.read_u32().await? {
            self.budget.charge::<String>(1)?;
            let _interface = self.short_text().await?;
        }

        let class = Class {
            name: "a proxy".into(),
            flags: tag::SERIALIZABLE,
            fields: Vec::new(),
            parent: self.end_of_descriptor(depth).await?,
        };
        self.graph.entries[index] = Entry::Class(Arc::new(class));
        Ok(index)
    }

    /// Skips where RMI says that the class could be loaded from, and returns the class's parent.
    async fn end_of_descriptor(&mut self, depth: usize) -> Result<Option<Arc<Class>>, Error> {
        self.budget.charge::<Class>(1)?;
        let _codebase = self.custom_data(depth).await?;
        let parent = self.optional_class(depth).await?;

        // A parent may be a reference, so a line of ancestors can grow without any nesting.
        let ancestors = parent.as_ref().map_or(0, |class| class.lineage().count());
        if ancestors >= MAX_DEPTH {
            return Err(Malformed::TooDeep.into());
        }
        Ok(parent)
    }

    /// A constant is kept as its name.
    async fn enum_constant(&mut self, depth: usize) -> Result<usize, Error> {
        self.class(depth).await?;
        let index = self.add(Entry::Unfinished)?;

        let name = self.item(depth).await?;
        let Some(name) = self.graph.text(&name) else {
            return Err(Malformed::Unexpected("name of a constant").into());
        };
        self.budget.charge::<u8>(name.len())?;
        self.graph.entries[index] = Entry::Text(name.into());
        Ok(index)
    }

    async fn array(&mut self, depth: usize) -> Result<usize, Error> {
        let class = self.class(depth).await?;
        let &[b'[', type_code, ..] = class.name.as_bytes() else {
            return Err(Malformed::Unexpected("class of an array").into());
        };
        let index = self.add(Entry::Unfinished)?;

        let count = self.input.read_u32().await?;
        self.budget.charge::<Item>(count as usize)?;
        let mut elements = Vec::new();
        for _ in 0..count {
            elements.push(self.value(type_code, depth).await?);
        }

        self.graph.entries[index] = Entry::Array(elements);
        Ok(index)
    }

    async fn object(&mut self, depth: usize) -> Result<usize, Error> {
        let class = self.class(depth).await?;
        let index = self.add(Entry::Unfinished)?;

        let mut writers: Vec<Arc<Class>> = class.lineage().cloned().collect();
        if class.flags & tag::EXTERNALIZABLE != 0 {
            writers.truncate(1);
        }

        self.budget.charge::<Part>(writers.len())?;
        let mut parts = Vec::with_capacity(writers.len());
        for writer in writers.into_iter().rev() {
            parts.push(self.part(writer, depth).await?);
        }

        self.graph.entries[index] = Entry::Object(Object { class, parts });
        Ok(index)
    }

    async fn part(&mut self, class: Arc<Class>, depth: usize) -> Result<Part, Error> {
        self.budget.charge::<Item>(class.fields.len())?;
        let mut values = Vec::with_capacity(class.fields.len());
        for field in &class.fields {
            values.push(self.value(field.type_code, depth).await?);
        }

        let mut custom_data = Vec::new();
        if class.flags & (tag::HAS_CUSTOM_DATA | tag::EXTERNALIZABLE) != 0 {
            custom_data = self.custom_data(depth).await?;
        }

        Ok(Part {
            class,
            values,
            custom_data,
        })
    }

    async fn custom_data(&mut self, depth: usize) -> Result<Vec<Item>, Error> {
        let mut items = Vec::new();
        loop {
            let item = match self.input.read_u8().await? {
                tag::END_OF_CUSTOM_DATA => return Ok(items),
                tag::BLOCK => {
                    let length = self.input.read_u8().await?;
                    Item::Block(self.bytes(length.into()).await?.into())
                }
                tag::LONG_BLOCK => {
                    let length = self.input.read_u32().await?;
                    Item::Block(self.bytes(length.into()).await?.into())
                }
                tag => self.item_after(tag, depth).await?,
            };

            self.budget.charge::<Item>(1)?;
            items.push(item);
        }
    }

    /// A field's value or an array's element.
    async fn value(&mut self, type_code: u8, depth: usize) -> Result<Item, Error> {
        Ok(match type_code {
            b'Z' => Item::Boolean(self.input.read_u8().await? != 0),
            b'B' => Item::Integer(self.input.read_i8().await?.into()),
            b'C' => Item::Integer(self.input.read_u16().await?.into()),
            b'S' => Item::Integer(self.input.read_i16().await?.into()),
            b'I' => Item::Integer(self.input.read_i32().await?.into()),
            b'J' => Item::Integer(self.input.read_i64().await?),
            b'F' => Item::Float(self.input.read_f32().await?.into()),
            b'D' => Item::Float(self.input.read_f64().await?),
            b'L' | b'[' => self.item(depth).await?,
            _ => return Err(Malformed::Unexpected("type of a field").into()),
        })
    }
}
