//! A partition of rows: clusters, blocks or strata.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

/// A partition of rows into groups, numbered from 0 in order of first appearance. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    ids: Arc<[u32]>,
    /// Group `g` holds `members[starts[g]..starts[g + 1]]`, in ascending order.
    starts: Arc<[u32]>,
    members: Arc<[u32]>,
}

impl Groups {
    /// Groups the rows whose keys are equal.
    pub fn new<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Self {
        let mut seen = HashMap::new();
        let id = |key| {
            let next = seen.len() as u32;
            *seen.entry(key).or_insert(next)
        };
        let ids = keys.into_iter().map(id).collect();
        Self::from_dense(ids, seen.len())
    }

    /// Puts each of `rows` rows in a group of its own.
    pub fn singletons(rows: usize) -> Self {
        let ids: Arc<[u32]> = (0..rows as u32).collect();
        Self { starts: (0..=rows as u32).collect(), members: Arc::clone(&ids), ids }
    }

    fn from_dense(ids: Arc<[u32]>, count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        ids.iter().for_each(|&id| starts[id as usize + 1] += 1);
        (0..count).for_each(|group| starts[group + 1] += starts[group]);
        let (mut next, mut members) = (starts.clone(), vec![0; ids.len()]);
        for (row, &id) in ids.iter().enumerate() {
            members[next[id as usize] as usize] = row as u32;
            next[id as usize] += 1;
        }
        Self { ids, starts: starts.into(), members: members.into() }
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.ids.len()
    }

    /// Whether every row is alone in its group, in which case group and row numbers agree.
    pub fn are_singletons(&self) -> bool {
        self.count() == self.rows()
    }

    /// Each row's group.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The rows of one group, in ascending order.
    ///
    /// # Panics
    /// If `group` is not below [`count`](Self::count).
    #[inline]
    pub fn members(&self, group: usize) -> &[u32] {
        &self.members[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    /// The rows of each group in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.count()).map(|group| self.members(group))
    }

    /// The partition of these rows, renumbered. Copies of a row share its group.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn subset(&self, rows: &[usize]) -> Self {
        let (mut renumbered, mut count) = (vec![u32::MAX; self.count()], 0);
        let id = |&row: &usize| {
            let id = &mut renumbered[self.ids[row] as usize];
            if *id == u32::MAX {
                *id = count;
                count += 1;
            }
            *id
        };
        let ids = rows.iter().map(id).collect();
        Self::from_dense(ids, count as usize)
    }

    /// The first row that differs from its group's first row, with that first row.
    pub(crate) fn first_mixed<T: PartialEq>(
        &self,
        value: impl Fn(usize) -> T,
    ) -> Option<(usize, usize)> {
        (0..self.rows())
            .map(|row| (row, self.members(self.ids[row] as usize)[0] as usize))
            .find(|&(row, first)| value(row) != value(first))
    }
}
