//! Traces paths through a scene of spheres in a bounding-volume hierarchy, in `f64`.
//! The work is the number of paths.

use std::ops::{Add, Mul, Sub};

use guest::{Checksum, Rng};

const MAX_BOUNCES: u32 = 6;
const NEAREST: f64 = 1e-4;

#[derive(Clone, Copy)]
struct Vec3([f64; 3]);

impl Vec3 {
    fn zip(self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|axis| f(self.0[axis], other.0[axis])))
    }

    fn dot(self, other: Self) -> f64 {
        let [x, y, z] = self.zip(other, f64::mul).0;
        x + y + z
    }

    fn unit(self) -> Self {
        self * (1.0 / self.dot(self).sqrt())
    }

    fn in_ball(rng: &mut Rng) -> Self {
        loop {
            let point = Self(std::array::from_fn(|_| 2.0 * rng.unit() - 1.0));
            if point.dot(point) < 1.0 {
                return point;
            }
        }
    }
}

impl Add for Vec3 {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, f64::sub)
    }
}

impl Mul<f64> for Vec3 {
    type Output = Self;
    fn mul(self, scale: f64) -> Self {
        Self(self.0.map(|part| part * scale))
    }
}

trait Material {
    /// The new direction and the tint, for a ray that meets a surface with this outward normal.
    fn scatter(&self, direction: Vec3, normal: Vec3, rng: &mut Rng) -> (Vec3, Vec3);
}

struct Matte(Vec3);
struct Metal(Vec3);
struct Glass;

fn reflect(direction: Vec3, normal: Vec3) -> Vec3 {
    direction - normal * (2.0 * direction.dot(normal))
}

impl Material for Matte {
    fn scatter(&self, _: Vec3, normal: Vec3, rng: &mut Rng) -> (Vec3, Vec3) {
        (normal + Vec3::in_ball(rng), self.0)
    }
}

impl Material for Metal {
    fn scatter(&self, direction: Vec3, normal: Vec3, rng: &mut Rng) -> (Vec3, Vec3) {
        let blur = Vec3::in_ball(rng) * 0.1;
        (reflect(direction, normal) + blur, self.0)
    }
}

impl Material for Glass {
    fn scatter(&self, direction: Vec3, normal: Vec3, rng: &mut Rng) -> (Vec3, Vec3) {
        let entering = direction.dot(normal) < 0.0;
        let (normal, ratio) = if entering {
            (normal, 1.0 / 1.5)
        } else {
            (normal * -1.0, 1.5)
        };
        let cosine = -direction.dot(normal);
        let refracted_squared = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
        let next = if refracted_squared < 0.0 || rng.unit() < 0.1 {
            reflect(direction, normal)
        } else {
            direction * ratio + normal * (ratio * cosine - refracted_squared.sqrt())
        };
        (next, Vec3([1.0; 3]))
    }
}

struct Ray {
    origin: Vec3,
    direction: Vec3,
}

struct Sphere {
    centre: Vec3,
    radius: f64,
    material: Box<dyn Material>,
}

enum Node {
    Leaf(Sphere),
    Split {
        low: Vec3,
        high: Vec3,
        halves: Box<[Node; 2]>,
    },
}

impl Node {
    fn new(mut spheres: Vec<Sphere>, axis: usize) -> Self {
        if spheres.len() == 1 {
            return Node::Leaf(spheres.remove(0));
        }
        spheres.sort_by(|a, b| a.centre.0[axis].total_cmp(&b.centre.0[axis]));
        let (mut low, mut high) = (spheres[0].centre, spheres[0].centre);
        for sphere in &spheres {
            low = low.zip(sphere.centre, |low, at| low.min(at - sphere.radius));
            high = high.zip(sphere.centre, |high, at| high.max(at + sphere.radius));
        }
        let far = spheres.split_off(spheres.len() / 2);
        let halves = Box::new([spheres, far].map(|half| Node::new(half, 2 - axis)));
        Node::Split { low, high, halves }
    }

    /// The nearest sphere on the ray that is closer than `reach`, which it shortens.
    fn hit(&self, ray: &Ray, reach: &mut f64) -> Option<&Sphere> {
        match self {
            Node::Leaf(sphere) => {
                let offset = sphere.centre - ray.origin;
                let along = offset.dot(ray.direction);
                let inside = along * along - offset.dot(offset) + sphere.radius * sphere.radius;
                let half_chord = (inside > 0.0).then(|| inside.sqrt())?;
                *reach = [along - half_chord, along + half_chord]
                    .into_iter()
                    .find(|distance| (NEAREST..*reach).contains(distance))?;
                Some(sphere)
            }
            Node::Split { low, high, halves } => {
                let (mut enter, mut leave) = (NEAREST, *reach);
                for axis in 0..3 {
                    let scale = 1.0 / ray.direction.0[axis];
                    let [a, b] = [low, high].map(|at| (at.0[axis] - ray.origin.0[axis]) * scale);
                    let (near, far) = if a < b { (a, b) } else { (b, a) };
                    enter = if near > enter { near } else { enter };
                    leave = if far < leave { far } else { leave };
                }
                if leave < enter {
                    return None;
                }
                let first = halves[0].hit(ray, reach);
                halves[1].hit(ray, reach).or(first)
            }
        }
    }
}

fn scene(rng: &mut Rng) -> Node {
    let mut spheres = vec![Sphere {
        centre: Vec3([0.0, -500.0, 0.0]),
        radius: 500.0,
        material: Box::new(Matte(Vec3([0.5; 3]))),
    }];
    for cell in 0..36 {
        let colour = Vec3(std::array::from_fn(|_| rng.unit()));
        let radius = 0.2 + 0.25 * rng.unit();
        spheres.push(Sphere {
            centre: Vec3([f64::from(cell % 6) - 2.5, radius, f64::from(cell / 6)]),
            radius,
            material: match rng.below(4) {
                0 => Box::new(Glass),
                1 => Box::new(Metal(colour)),
                _ => Box::new(Matte(colour)),
            },
        });
    }
    Node::new(spheres, 0)
}

fn trace(scene: &Node, mut ray: Ray, rng: &mut Rng) -> Vec3 {
    let mut light = Vec3([1.0; 3]);
    for _ in 0..MAX_BOUNCES {
        let mut reach = f64::INFINITY;
        let Some(sphere) = scene.hit(&ray, &mut reach) else {
            return light * (0.6 + 0.4 * ray.direction.0[1]);
        };
        let origin = ray.origin + ray.direction * reach;
        let normal = (origin - sphere.centre) * (1.0 / sphere.radius);
        let (direction, tint) = sphere.material.scatter(ray.direction, normal, rng);
        light = light.zip(tint, f64::mul);
        let direction = direction.unit();
        ray = Ray { origin, direction };
    }
    Vec3([0.0; 3])
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    let scene = scene(&mut rng);
    for _ in 0..work {
        let ray = Ray {
            origin: Vec3([0.0, 2.0, -4.0]),
            direction: Vec3([rng.unit() - 0.5, 0.6 * rng.unit() - 0.55, 1.0]).unit(),
        };
        let colour = trace(&scene, ray, &mut rng);
        sum.add_bytes(colour.0.map(|part| (part.sqrt() * 255.0) as u8));
    }
}

guest::main!(run);
