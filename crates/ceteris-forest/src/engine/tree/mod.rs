//! The layout of a tree, in memory and as it is saved.

mod route;

use serde::{Deserialize, Serialize};

pub use route::Block;

/// A set of codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeSet([u64; 4]);

impl CodeSet {
    pub fn insert(&mut self, code: u8) {
        self.0[usize::from(code / 64)] |= 1 << (code % 64);
    }

    #[inline]
    pub fn contains(&self, code: u8) -> bool {
        self.0[usize::from(code / 64)] >> (code % 64) & 1 == 1
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|word| !word))
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }
}

impl FromIterator<u8> for CodeSet {
    fn from_iter<I: IntoIterator<Item = u8>>(codes: I) -> Self {
        let mut set = Self::default();
        codes.into_iter().for_each(|code| set.insert(code));
        set
    }
}

/// The codes that go to the right child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    Above(u8),
    In(Box<CodeSet>),
}

impl Test {
    pub fn codes(&self) -> CodeSet {
        match self {
            Self::Above(cut) => CodeSet(std::array::from_fn(|word| {
                let below = (u32::from(*cut) + 1).saturating_sub(64 * word as u32);
                u64::MAX.unbounded_shl(below)
            })),
            Self::In(set) => **set,
        }
    }
}

/// A question about one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    pub lane: u16,
    pub test: Test,
}

/// Eight bytes. The children are `left` and `left + 1`. A leaf is its own left child and has a
/// cut that no code exceeds, so a row can step past it without a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
struct Node {
    left: u32,
    lane: u16,
    cut: u8,
    is_set: bool,
}

/// A binary tree in flat arrays, in breadth-first order. Leaves are numbered in that order too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Packed", try_from = "Packed")]
pub struct Tree {
    /// Never empty, and every child is in range.
    nodes: Vec<Node>,
    /// For a leaf its number, and for a split on a set its position in `sets`.
    slots: Vec<u32>,
    sets: Vec<CodeSet>,
    /// Every node's lane is below this, unless the tree is a single leaf.
    lanes: usize,
}

impl Tree {
    /// Lays out the tree of about this many `nodes` that `expand` describes, and lists what stands
    /// for each leaf.
    pub fn build<T: Copy>(
        root: T,
        nodes: usize,
        mut expand: impl FnMut(T) -> Option<(Split, [T; 2])>,
    ) -> (Self, Vec<T>) {
        let mut tree = Self {
            nodes: Vec::with_capacity(nodes),
            slots: Vec::with_capacity(nodes),
            sets: Vec::new(),
            lanes: 0,
        };
        let (mut queue, mut leaves) =
            (Vec::with_capacity(nodes), Vec::with_capacity(nodes / 2 + 1));
        queue.push(root);
        while let Some(&item) = queue.get(tree.nodes.len()) {
            let mut node =
                Node { left: tree.nodes.len() as u32, lane: 0, cut: u8::MAX, is_set: false };
            let mut slot = leaves.len();
            if let Some((Split { lane, test }, children)) = expand(item) {
                (node.left, node.lane, slot) = (queue.len() as u32, lane, tree.sets.len());
                tree.lanes = tree.lanes.max(usize::from(lane) + 1);
                queue.extend(children);
                match test {
                    Test::Above(cut) => node.cut = cut,
                    Test::In(set) => {
                        node.is_set = true;
                        tree.sets.push(*set);
                    }
                }
            } else {
                leaves.push(item);
            }
            tree.nodes.push(node);
            tree.slots.push(slot as u32);
        }
        tree.nodes.shrink_to_fit();
        tree.slots.shrink_to_fit();
        (tree, leaves)
    }

    pub fn leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// Whether every lane that it splits on is among this many.
    pub fn fits(&self, lanes: usize) -> bool {
        self.lanes <= lanes
    }

    /// A node's children, unless it is a leaf. The root is node 0, and children follow parents.
    #[inline]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        let left = self.nodes[node].left as usize;
        (left != node).then_some([left, left + 1])
    }

    /// A node's question and children, unless it is a leaf.
    #[inline]
    pub fn split(&self, node: usize) -> Option<(Split, [usize; 2])> {
        let children = self.children(node)?;
        let Node { lane, cut, is_set, .. } = self.nodes[node];
        let set = || Test::In(Box::new(self.sets[self.slots[node] as usize]));
        Some((Split { lane, test: if is_set { set() } else { Test::Above(cut) } }, children))
    }

    /// The number of the leaf at this node.
    #[inline]
    pub fn leaf(&self, node: usize) -> usize {
        self.slots[node] as usize
    }

    /// A value for every node, given one for each leaf and a way to join two children's.
    pub fn fold_up<T: Copy + Default>(
        &self,
        of_leaf: impl Fn(usize) -> T,
        join: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.nodes.len()];
        for node in (0..self.nodes.len()).rev() {
            values[node] = match self.children(node) {
                Some([left, right]) => join(values[left], values[right]),
                None => of_leaf(self.leaf(node)),
            };
        }
        values
    }

    /// Removes each split that has no filled leaf on one side, and lists the old number of each
    /// leaf that remains.
    pub fn pruned(&self, is_filled: impl Fn(usize) -> bool) -> (Self, Vec<usize>) {
        let filled = self.fold_up(is_filled, |left, right| left | right);
        let descend = |mut node: usize| {
            while let Some([left, right]) =
                self.children(node).filter(|c| !c.iter().all(|&c| filled[c]))
            {
                node = if filled[left] { left } else { right };
            }
            node
        };
        let expand =
            |node| self.split(node).map(|(split, children)| (split, children.map(descend)));
        let (tree, nodes) = Self::build(descend(0), self.nodes.len(), expand);
        (tree, nodes.into_iter().map(|node| self.leaf(node)).collect())
    }
}

/// A tree as it is saved. Breadth-first order implies the children, so a node is one small number:
/// 0 for a leaf, and otherwise `1 + 257 lane + cut`, where the cut 256 means the next of `sets`.
#[derive(Serialize, Deserialize)]
struct Packed {
    nodes: Vec<u32>,
    sets: Vec<CodeSet>,
}

const CUTS: u32 = 257;

impl From<Tree> for Packed {
    fn from(tree: Tree) -> Self {
        let pack = |(index, node): (usize, &Node)| match tree.children(index) {
            Some(_) => {
                1 + CUTS * u32::from(node.lane) + u32::from(node.cut) + u32::from(node.is_set)
            }
            None => 0,
        };
        Self { nodes: tree.nodes.iter().enumerate().map(pack).collect(), sets: tree.sets }
    }
}

impl TryFrom<Packed> for Tree {
    type Error = &'static str;

    /// Goes through [`Tree::build`], so the traversal's invariants hold whatever the input.
    fn try_from(Packed { nodes, sets }: Packed) -> Result<Self, Self::Error> {
        let splits = nodes.iter().filter(|&&node| node > 0).count();
        let (count, mut nodes, mut sets) = (nodes.len(), nodes.into_iter(), sets.into_iter());
        let (tree, _) = Self::build((), count, |()| {
            let number = nodes.next()?.checked_sub(1)?;
            let test = match u8::try_from(number % CUTS) {
                Ok(cut) => Test::Above(cut),
                Err(_) => Test::In(Box::new(sets.next()?)),
            };
            Some((Split { lane: (number / CUTS).try_into().ok()?, test }, [(); 2]))
        });
        let is_whole = tree.nodes.len() == count && count == 2 * splits + 1 && sets.len() == 0;
        if is_whole { Ok(tree) } else { Err("a tree's nodes do not join up") }
    }
}
