//! Finds the effects that each of many roots would have in a program of its own, from one analysis of them all.
//!
//! Roots affect one another only through classes, which hold the values that any root makes. So for each root, the
//! instances that depend on a class are solved again, with only the members that this root can make. Roots that use the
//! same classes and make the same members share that work.

use std::collections::BTreeMap;

use bide_support::parallel;
use cranelift_entity::EntityRef;

use crate::*;

/// The positions of the classes with effects that a root uses, and the members of those that it can make.
type Surroundings = (Vec<usize>, Vec<InstanceId>);

impl Analysis<'_> {
    /// Each root is a list of sites. Afterwards, the instances and classes may lack some of their effects.
    pub(crate) fn effects_alone(&mut self, roots: &[Vec<Site>]) -> Vec<Effects> {
        let globals = self.require(&Def::SetGlobals);
        let in_every_program = self.error_functions.values().flatten().chain([&globals]);
        let in_every_program: Vec<Site> = in_every_program.copied().map(Site::Instance).collect();
        let mut found: Vec<Effects> = roots.iter().map(|sites| self.effects_of_all(sites)).collect();

        let has_effects = |class: &Class| class.effects.iter().any(|effects| *effects != Effects::default());
        let classes: FxHashSet<ClassId> = self.classes.keys().filter(|&id| has_effects(&self.classes[id])).collect();
        let dependent = self.users_of(&classes);
        let depends = |&site: &Site| match site {
            Site::Instance(id) => dependent.contains(&id),
            Site::Value(..) => true,
        };
        let affected: Vec<usize> = (0..roots.len()).filter(|&root| roots[root].iter().any(depends)).collect();
        let surveys = parallel::map(&affected, |&root| {
            let (mut reached, mut used) = self.reached_from([&roots[root][..], &in_every_program].concat());
            used.retain(|class| classes.contains(class));
            let is_member = |&id: &InstanceId| self.instances[id].classes.iter().any(|class| used.contains(class));
            let mut surroundings: Surroundings =
                (used.iter().map(|class| class.index()).collect(), reached.iter().copied().filter(is_member).collect());
            surroundings.0.sort_unstable();
            surroundings.1.sort_unstable();
            reached.retain(|id| dependent.contains(id));
            (surroundings, Vec::from_iter(reached))
        });
        let mut groups = BTreeMap::<Surroundings, (Vec<usize>, FxHashSet<InstanceId>)>::new();
        for (root, (surroundings, reached)) in affected.into_iter().zip(surveys) {
            let group = groups.entry(surroundings).or_default();
            group.0.push(root);
            group.1.extend(reached);
        }

        for ((used, members), (group, mut again)) in groups {
            used.into_iter().for_each(|class| self.classes[ClassId::new(class)].effects.clear());
            again.iter().for_each(|&id| self.instances[id].effects = Default::default());
            // Solving a member adds its effects to those of its classes.
            again.extend(members);
            self.unsolved.extend(&again);
            self.solve_among(|id| again.contains(id));
            group.into_iter().for_each(|root| found[root] = self.effects_of_all(&roots[root]));
        }
        found
    }

    pub(crate) fn effects_of_all(&self, sites: &[Site]) -> Effects {
        let mut all = Effects::default();
        sites.iter().filter_map(|&site| self.effects_at(site)).for_each(|effects| _ = all.add(effects));
        all
    }

    /// Returns the instances whose effects depend on those of any of the classes, however indirectly.
    fn users_of(&self, classes: &FxHashSet<ClassId>) -> FxHashSet<InstanceId> {
        let mut work: Vec<InstanceId> = classes.iter().flat_map(|&class| &self.classes[class].users).copied().collect();
        let mut seen = FxHashSet::default();
        while let Some(id) = work.pop() {
            if seen.insert(id) {
                work.extend(&self.instances[id].users);
            }
        }
        seen
    }

    /// Returns the instances that the sites run or make, however indirectly, and the classes that those call.
    fn reached_from(&self, mut work: Vec<Site>) -> (FxHashSet<InstanceId>, FxHashSet<ClassId>) {
        let (mut reached, mut used) = (FxHashSet::default(), FxHashSet::default());
        while let Some(site) = work.pop() {
            match site {
                Site::Value(Origin::Among(class), _) => _ = used.insert(class),
                Site::Instance(id) | Site::Value(Origin::Known(id), _) if reached.insert(id) => {
                    let Instance { sites, made, drop, result, methods, .. } = &self.instances[id];
                    let bodies = made.values().chain(drop).chain(result).chain(methods.iter().map(|it| &it.1));
                    work.extend(sites.values().flatten().copied().chain(bodies.copied().map(Site::Instance)));
                }
                _ => {}
            }
        }
        (reached, used)
    }
}
