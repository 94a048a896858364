//! Which images still fit in a request. The oldest go in batches, since each change costs the server's cache.

use std::collections::VecDeque;

use super::Item;

/// In base64, which compresses to three quarters. That leaves room for text under the 10 MiB that a gateway may allow.
const MAX_BYTES: usize = 11 << 20;
pub(super) const MAX_IMAGES: usize = 80;

#[derive(Clone, Default)]
pub(super) struct ImageWindow {
    /// How many items, and how many images in them, have been counted.
    items: usize,
    images: usize,
    /// The number and size of each image that fits, oldest first.
    kept: VecDeque<(usize, usize)>,
    bytes: usize,
    left_out: usize,
}

impl ImageWindow {
    /// How many of the oldest images in `items` do not fit.
    pub fn left_out(&self, items: &[Item]) -> usize {
        let mut window = self.clone();
        window.count(items);
        window.left_out
    }

    /// Counts `items` for good, and frees the images that do not fit. No item may still be waiting for a result.
    pub fn settle(&mut self, items: &mut [Item]) {
        let before = self.left_out;
        self.count(items);
        if self.left_out == before {
            return;
        }

        // A compaction brings back the images of the newest prompt, so those keep their bytes.
        let newest_prompt = items
            .iter()
            .rposition(|item| matches!(item, Item::User(_) | Item::Summary(_)));
        let mut to_free = self.left_out;
        for (position, item) in items.iter_mut().enumerate() {
            if Some(position) != newest_prompt {
                item.free_images(to_free);
            }
            to_free = to_free.saturating_sub(item.images().count());
        }
    }

    fn count(&mut self, items: &[Item]) {
        for image in items[self.items..].iter().flat_map(Item::images) {
            self.images += 1;
            if image.base64.is_empty() {
                continue;
            }
            self.kept.push_back((self.images, image.base64.len()));
            self.bytes += image.base64.len();
            if self.bytes > MAX_BYTES || self.kept.len() > MAX_IMAGES {
                self.drop_batch();
            }
        }
        self.items = items.len();
    }

    fn drop_batch(&mut self) {
        while (self.bytes > MAX_BYTES * 3 / 4 || self.kept.len() > MAX_IMAGES * 3 / 4)
            && let Some((number, size)) = self.kept.pop_front()
        {
            self.bytes -= size;
            self.left_out = number;
        }
    }
}
