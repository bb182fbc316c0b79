//! A randomised study as its randomisation saw it: assigned units, in blocks.

use ceteris_core::{Error, Groups, Result, Scale, Study};

/// A row, or a cluster that was assigned whole.
#[derive(Clone, Copy)]
pub(crate) struct Unit {
    pub(crate) arm: usize,
    /// The sum of its rows' weights.
    pub(crate) mass: f64,
    /// The weighted sum of its rows' outcomes, from the control's origin so that no digits are lost.
    pub(crate) total: f64,
    /// The same from its own arm's origin, which is exactly 0 throughout a constant arm.
    pub(crate) total_in_arm: f64,
}

/// Every block has a unit in every arm, and its units had the same probabilities.
pub(crate) struct Design {
    pub(crate) arms: usize,
    /// A typical outcome of each arm.
    pub(crate) origins: Vec<f64>,
    /// Sorted by block, then by arm.
    units: Vec<Unit>,
    /// Where each block ends in `units`.
    ends: Vec<usize>,
    /// For each row, its block's units over those in its own arm.
    pub(crate) row_factors: Vec<f64>,
}

impl Design {
    pub(crate) fn of(study: &Study) -> Result<Self> {
        Self::within(study, study.blocks(), "block")
    }

    /// Takes `groups` as the blocks, and calls them `kind` in errors.
    pub(crate) fn within(study: &Study, groups: Option<&Groups>, kind: &str) -> Result<Self> {
        let Some(probabilities) = study.probabilities() else {
            let problem =
                "a design-based analysis needs a randomised study; declare it `randomized`";
            return Err(Error::Design(problem.into()));
        };
        let (arms, arm_of) =
            (study.arms().count(), |row: u32| usize::from(study.assignment()[row as usize]));
        let group_of = |row: u32| groups.map_or(0, |groups| groups.ids()[row as usize]);
        let whole = |rows: &[u32]| rows.iter().all(|&row| arm_of(row) == arm_of(rows[0]));
        let assigned = if study.clusters().iter().all(whole) {
            study.clusters().clone()
        } else {
            Groups::singletons(study.rows())
        };
        let fault = |row: u32, problem: &str| {
            format!("the {kind} of row {row} (counting from 0) {problem}")
        };
        let mut order: Vec<&[u32]> = assigned.iter().collect();
        if let Some(rows) =
            order.iter().find(|rows| rows.iter().any(|&row| group_of(row) != group_of(rows[0])))
        {
            return Err(Error::Design(fault(
                rows[0],
                "holds only part of a cluster that was assigned whole",
            )));
        }
        order.sort_by_key(|rows| (group_of(rows[0]), arm_of(rows[0])));

        let mut outcomes = vec![Vec::new(); arms];
        for row in (0..study.rows()).filter(|&row| study.weight(row) > 0.0) {
            outcomes[arm_of(row as u32)].push(study.outcome()[row]);
        }
        let mut design = Self {
            arms,
            origins: outcomes.iter().map(|outcomes| Scale::of(outcomes).origin).collect(),
            units: Vec::new(),
            ends: Vec::new(),
            row_factors: vec![0.0; study.rows()],
        };
        for block in order.chunk_by(|a, b| group_of(a[0]) == group_of(b[0])) {
            let first = block[0][0];
            let chances = |row: u32| probabilities.row(row as usize);
            if block.iter().any(|rows| chances(rows[0]) != chances(first)) {
                return Err(Error::Design(fault(
                    first,
                    "has units with different probabilities of assignment",
                )));
            }
            let cells = || block.chunk_by(|a, b| arm_of(a[0]) == arm_of(b[0]));
            let present =
                cells().enumerate().take_while(|(arm, cell)| arm_of(cell[0][0]) == *arm).count();
            if let Some(label) = study.arms().labels().get(present) {
                let problem = format!("has nobody in arm `{label}`; merge it with another");
                return Err(Error::Overlap(fault(first, &problem)));
            }
            for (arm, cell) in cells().enumerate() {
                for rows in cell {
                    let mut unit = Unit { arm, mass: 0.0, total: 0.0, total_in_arm: 0.0 };
                    for row in rows.iter().map(|&row| row as usize) {
                        let (weight, outcome) = (study.weight(row), study.outcome()[row]);
                        unit.mass += weight;
                        unit.total += weight * (outcome - design.origins[0]);
                        unit.total_in_arm += weight * (outcome - design.origins[arm]);
                        design.row_factors[row] = block.len() as f64 / cell.len() as f64;
                    }
                    design.units.push(unit);
                }
            }
            design.ends.push(design.units.len());
        }
        Ok(design)
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Unit]> {
        let starts = [&0].into_iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.units[start..end])
    }
}

/// The units of a block in each arm in turn.
pub(crate) fn cells(block: &[Unit]) -> impl Iterator<Item = &[Unit]> {
    block.chunk_by(|a, b| a.arm == b.arm)
}
