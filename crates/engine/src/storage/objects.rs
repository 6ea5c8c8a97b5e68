//! A prefix in a bucket of S3, Google Cloud Storage or Azure.

use std::{
    io::{self, ErrorKind, Write},
    mem,
    sync::Arc,
};

use bytes::Bytes;
use cassmask_model::{Code, Error};
use futures::{StreamExt, TryStreamExt};
use object_store::{
    MultipartUpload, ObjectStore, ObjectStoreExt, PutMode, PutResult, aws::AmazonS3Builder,
    azure::MicrosoftAzureBuilder, gcp::GoogleCloudStorageBuilder, path::Path,
};
use tokio::runtime::Handle;
use url::Url;

use super::{Backend, Entry, Listing, Upload};

/// The least that S3 takes.
const PART_BYTES: usize = 5 << 20;
/// S3 takes 10,000 parts at most. Only the index of the shards' originals is large enough for its parts to grow.
const PARTS_OF_ONE_SIZE: usize = 1500;

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    runtime: Handle,
}

impl Objects {
    pub fn open(url: &Url) -> Result<Self, Error> {
        let opened = build(url).and_then(|store| Ok((store, Path::from_url_path(url.path())?)));
        let (store, prefix) = opened.map_err(|error| {
            let hint = "check the AWS_, GOOGLE_ or AZURE_ variables of the environment";
            Error::new(Code::Usage, format!("cannot use {url}: {error}")).hint(hint)
        })?;

        Ok(Self {
            store,
            prefix,
            runtime: Handle::current(),
        })
    }

    fn path_of(&self, path: &str) -> io::Result<Path> {
        let whole = format!("{}/{path}", self.prefix);
        Path::parse(whole.trim_matches('/')).map_err(io::Error::other)
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        self.runtime.block_on(request).map_err(io_error)
    }
}

fn build(url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
    let bucket = url.host_str().unwrap_or_default();
    Ok(match url.scheme() {
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket);
            Arc::new(builder.build()?)
        }
        "az" => {
            let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket);
            Arc::new(builder.build()?)
        }
        _ => Arc::new(
            AmazonS3Builder::from_env()
                .with_bucket_name(bucket)
                .build()?,
        ),
    })
}

/// The store's own words for a refusal are left out, since they can repeat the request's credentials.
fn io_error(error: object_store::Error) -> io::Error {
    use object_store::Error as E;
    match error {
        E::NotFound { .. } => ErrorKind::NotFound.into(),
        E::AlreadyExists { .. } | E::Precondition { .. } => ErrorKind::AlreadyExists.into(),
        E::PermissionDenied { .. } | E::Unauthenticated { .. } => {
            ErrorKind::PermissionDenied.into()
        }
        other => {
            let text = other.to_string();
            let before_reply = text.split('<').next().unwrap_or_default();
            io::Error::other(before_reply.trim_end_matches([':', ' ']).to_owned())
        }
    }
}

impl Backend for Objects {
    fn list(&self, folder: &str) -> io::Result<Listing> {
        let folder = self.path_of(folder)?;
        let found = self.wait(self.store.list_with_delimiter(Some(&folder)))?;
        let name_of = |path: &Path| path.filename().unwrap_or_default().to_owned();

        let mut files = Vec::new();
        for object in found.objects {
            // Some tools mark a folder with an empty object of its name.
            if object.location != folder {
                files.push(Entry {
                    name: name_of(&object.location),
                    bytes: object.size,
                    modified: object.last_modified.timestamp_millis(),
                });
            }
        }

        let folders = found.common_prefixes.iter().map(name_of).collect();
        Ok(Listing { folders, files })
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        Ok(self.wait(self.store.head(&self.path_of(path)?))?.size)
    }

    fn read_at(&self, path: &str, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = offset..offset + length as u64;
        self.wait(self.store.get_range(&self.path_of(path)?, range))
    }

    fn upload(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(ObjectUpload {
            objects: self.clone(),
            path: self.path_of(path)?,
            unsent: Vec::new(),
            parts: None,
            sent_parts: 0,
        }))
    }

    fn write_new(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.path_of(path)?;
        let payload = bytes.to_vec().into();
        self.wait(self.store.put_opts(&path, payload, PutMode::Create.into()))?;
        Ok(())
    }

    fn remove_file(&self, path: &str) -> io::Result<()> {
        self.wait(self.store.delete(&self.path_of(path)?))
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        let objects = self.store.list(Some(&self.path_of(folder)?));
        let paths = objects.map_ok(|object| object.location).boxed();
        let removals = self.store.delete_stream(paths);
        self.wait(removals.try_for_each(async |_| Ok(())))
    }
}

/// A small file is sent in one request, and a larger one in parts.
struct ObjectUpload {
    objects: Objects,
    path: Path,
    unsent: Vec<u8>,
    parts: Option<Box<dyn MultipartUpload>>,
    sent_parts: usize,
}

impl ObjectUpload {
    fn part_bytes(&self) -> usize {
        PART_BYTES << (self.sent_parts / PARTS_OF_ONE_SIZE)
    }

    fn send_part(&mut self) -> io::Result<()> {
        let objects = &self.objects;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(objects.wait(objects.store.put_multipart(&self.path))?),
        };
        self.sent_parts += 1;
        objects.wait(parts.put_part(mem::take(&mut self.unsent).into()))
    }

    fn send_rest(&mut self) -> io::Result<PutResult> {
        if self.parts.is_some() && !self.unsent.is_empty() {
            self.send_part()?;
        }

        let objects = &self.objects;
        let Some(parts) = &mut self.parts else {
            let payload = mem::take(&mut self.unsent).into();
            return objects.wait(objects.store.put(&self.path, payload));
        };
        let result = objects.wait(parts.complete())?;
        self.parts = None;
        Ok(result)
    }
}

impl Write for ObjectUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(self.part_bytes() - self.unsent.len());
        self.unsent.extend_from_slice(&bytes[..taken]);

        if self.unsent.len() == self.part_bytes() {
            self.send_part()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for ObjectUpload {
    fn complete(mut self: Box<Self>) -> io::Result<Option<String>> {
        let tag = self.send_rest()?.e_tag;
        Ok(tag.map(|tag| tag.trim_matches('"').to_owned()))
    }
}

impl Drop for ObjectUpload {
    /// A store charges for the parts of an upload that is neither completed nor aborted.
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take() {
            let abort = async move { parts.abort().await };
            self.objects.runtime.spawn(abort);
        }
    }
}
