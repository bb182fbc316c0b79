//! What a tree is grown to separate.

/// One row as a tree sees it, on a standard scale.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Case {
    pub row: u32,
    pub outcome: f32,
    /// The treatment less its probability, so positive for the treated. Zero in a regression.
    pub treatment: f32,
    pub weight: f32,
}

/// Rounds a standardised value to a fixed grid, so that the last bits left by a change of units
/// cannot break a tie between splits differently.
pub fn on_grid(value: f64) -> f32 {
    const STEPS: f64 = (1 << 26) as f64;
    ((value * STEPS).round() / STEPS) as f32
}

/// Sums over rows. A split is good if it separates `sum / mass`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Stats {
    pub sum: f32,
    pub mass: f32,
    pub rows: f32,
    pub treated: f32,
}

impl Stats {
    #[inline(always)]
    pub fn add_scaled(&mut self, other: Self, factor: f32) {
        self.sum += factor * other.sum;
        self.mass += factor * other.mass;
        self.rows += factor * other.rows;
        self.treated += factor * other.treated;
    }
}

/// Turns a node's rows into the statistics that its split separates.
pub trait Rule: Copy + Default {
    /// Whether the default value serves every node, so that a child's histogram can be subtracted
    /// from its parent's.
    const FIXED: bool;

    /// Whether each leaf needs its minimum of rows from both arms.
    const TWO_ARMS: bool;

    /// The rule under which these rows' sums add up to zero, if there is one.
    fn centered_on<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> Option<Self>;

    fn stats(&self, case: &Case) -> Stats;
}

/// Separates the mean outcome.
#[derive(Clone, Copy, Default)]
pub struct Mean(f32);

impl Rule for Mean {
    const FIXED: bool = true;
    const TWO_ARMS: bool = false;

    #[inline(always)]
    fn centered_on<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> Option<Self> {
        let (mass, sum) = cases.fold((0.0, 0.0), |(mass, sum), case| {
            let weight = f64::from(case.weight);
            (mass + weight, sum + weight * f64::from(case.outcome))
        });
        (mass > 0.0).then(|| Self((sum / mass) as f32))
    }

    #[inline(always)]
    fn stats(&self, case: &Case) -> Stats {
        let sum = case.weight * (case.outcome - self.0);
        Stats { sum, mass: case.weight, rows: 1.0, treated: 0.0 }
    }
}

/// Separates how far the outcome reaches above, or below, the node's mean. That changes with the
/// outcome's spread as well as with its location. Half of the nodes look at each side.
#[derive(Clone, Copy, Default)]
pub struct Tail {
    mean: f32,
    sign: f32,
    reach: f32,
}

impl Rule for Tail {
    const FIXED: bool = false;
    const TWO_ARMS: bool = false;

    #[inline(always)]
    fn centered_on<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> Option<Self> {
        let Mean(mean) = Mean::centered_on(cases.clone())?;
        let parity = cases.clone().fold(0, |bits, case| bits ^ case.row).count_ones() % 2;
        let rule = Self { mean, sign: 1.0 - 2.0 * parity as f32, reach: 0.0 };
        let (mass, sum) =
            cases.map(|case| rule.stats(case)).fold((0.0, 0.0), |(mass, sum), own| {
                (mass + f64::from(own.mass), sum + f64::from(own.sum))
            });
        Some(Self { reach: (sum / mass) as f32, ..rule })
    }

    #[inline(always)]
    fn stats(&self, case: &Case) -> Stats {
        let reach = (self.sign * (case.outcome - self.mean)).max(0.0);
        Stats {
            sum: case.weight * (reach - self.reach),
            mass: case.weight,
            rows: 1.0,
            treated: 0.0,
        }
    }
}

/// Separates the slope of the outcome on the treatment, by each row's influence on the node's
/// slope (Athey, Tibshirani and Wager 2019). A row's mass is the information that it carries
/// about the slope, which is what makes gains comparable when one arm is rare.
#[derive(Clone, Copy, Default)]
pub struct Slope {
    outcome: f32,
    treatment: f32,
    slope: f32,
}

impl Rule for Slope {
    const FIXED: bool = false;
    const TWO_ARMS: bool = true;

    #[inline(always)]
    fn centered_on<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> Option<Self> {
        let [mass, y, w, yw, ww] = cases.fold([0.0; 5], |sums, case| {
            let moments = slope_moments(case);
            std::array::from_fn(|i| sums[i] + moments[i])
        });
        let spread = ww * mass - w * w;
        (spread > 1e-12 * mass * mass).then(|| Self {
            outcome: (y / mass) as f32,
            treatment: (w / mass) as f32,
            slope: ((yw * mass - y * w) / spread) as f32,
        })
    }

    #[inline(always)]
    fn stats(&self, case: &Case) -> Stats {
        let w = case.treatment - self.treatment;
        let residual = case.outcome - self.outcome - self.slope * w;
        let treated = f32::from(case.treatment > 0.0);
        Stats { sum: case.weight * w * residual, mass: case.weight * w * w, rows: 1.0, treated }
    }
}

/// The weighted 1, y, w, yw and ww, whose sums determine the slope of outcome y on treatment w.
#[inline(always)]
pub fn slope_moments(case: &Case) -> [f64; 5] {
    let [weight, y, w] = [case.weight, case.outcome, case.treatment].map(f64::from);
    [weight, weight * y, weight * w, weight * w * y, weight * w * w]
}
