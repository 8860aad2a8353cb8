"""Write customers.csv: 600 synthetic customers of an imaginary shop, drawn from four groups."""

import csv
from pathlib import Path

import numpy as np

HEADER = ["customer_id", "region", "age", "orders_per_year", "average_order", "discount_share", "days_since_order"]
REGIONS = ["North", "South", "East", "West"]

# Each group's size, then its typical age, orders a year, order value, share of discounted orders and days away.
GROUPS = {
    "regulars": (220, 42, 24, 48, 0.15, 14),
    "bargain hunters": (170, 27, 11, 26, 0.70, 35),
    "lapsed": (130, 48, 2, 40, 0.25, 240),
    "big spenders": (80, 55, 8, 210, 0.06, 45),
}


def main() -> None:
    random = np.random.default_rng(0)
    customers = [
        [
            random.choice(REGIONS),
            max(18, round(random.normal(age, 7))),
            1 + random.poisson(orders - 1),
            f"{value * random.lognormal(0, 0.22):.2f}",
            f"{random.beta(20 * discount, 20 * (1 - discount)):.2f}",
            round(days * random.lognormal(0, 0.25)),
        ]
        for size, age, orders, value, discount, days in GROUPS.values()
        for _ in range(size)
    ]
    with Path(__file__).with_name("customers.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER)
        for number, customer in enumerate(random.permutation(len(customers)), 1):
            writer.writerow([f"{number:04}", *customers[customer]])


if __name__ == "__main__":
    main()
