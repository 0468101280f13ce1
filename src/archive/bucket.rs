//! The R2 bucket that holds archived rows.

use sluice_core::archive::{Checkpoint, Segment};

use crate::platform::Platform;

const BINDING: &str = "ARCHIVE";

pub struct Bucket(worker::Bucket);

impl Bucket {
    pub fn bound(platform: &Platform) -> Option<Self> {
        platform.env().bucket(BINDING).ok().map(Self)
    }

    /// Succeeds only once the bucket has given the same bytes back.
    pub async fn store(&self, Segment { checkpoint, text }: Segment) -> Result<Checkpoint, String> {
        // A locked bucket refuses to replace the copy that an interrupted run left, which will do.
        let put = self.0.put(checkpoint.object_name(), text).execute().await;
        if self.read(&checkpoint).await?.is_some_and(|copy| checkpoint.matches(&copy)) {
            return Ok(checkpoint);
        }
        Err(put.map_or_else(failed, |_| format!("{} did not read back as it was written", checkpoint.object_name())))
    }

    /// None if the object is missing. One of another size is not read, and comes as empty.
    pub async fn read(&self, checkpoint: &Checkpoint) -> Result<Option<Vec<u8>>, String> {
        let Some(object) = self.0.get(checkpoint.object_name()).execute().await.map_err(failed)? else {
            return Ok(None);
        };
        match object.body().filter(|_| object.size() == checkpoint.bytes) {
            Some(body) => body.bytes().await.map(Some).map_err(failed),
            None => Ok(Some(Vec::new())),
        }
    }
}

fn failed(error: worker::Error) -> String {
    format!("the bucket failed: {error}")
}
