"""Random faults, which mostly begin while there is traffic and end soon after."""

from dice import Dice, Map, gbps, us
from fabrics import Fabric, Link, is_host

MATCHES = ("data", "last", "ack", "nak", "read_request", "cnp", "pause", "credit", "any")


LONGEST_BLIP = 400  # microseconds, which most hosts' retries outlast
LONGEST_OUTAGE = 1_500_000  # which outlasts those, the watchdog and the edge transport's patience


def link_effect(dice: Dice, speed: int) -> Map:
    effects: list[Map] = [
        {"down": True}, {"down": True}, {"down": True},
        {"speed": gbps(speed / dice.one_of(2, 4, 10))},
        {"loss": dice.one_of("0.5%", "2%", "10%", "100%")},
        {"duplicate": dice.one_of("1%", "10%", "100%")},
        {"reorder": {"probability": dice.one_of("1%", "10%", "50%"), "delay": us(dice.scale(1, 100))}},
        {"delay": us(dice.scale(1, 50))},
        {"drop": {"match": dice.choice(MATCHES), "nth": sorted({dice.scale(1, 30) for _ in range(3)})}}]
    effect = dice.choice(effects)
    return effect if "down" in effect else effect | dice.some(0.4, direction=dice.one_of("forward", "reverse"))


def host_effect(dice: Dice, speed: int) -> Map:
    effects: list[Map] = [{"receive_rate": gbps(speed / dice.one_of(2, 4, 10))},
                          {"pause_storm": dice.one_of(True, True, "0-7")}]
    return dice.choice(effects)


def random_faults(dice: Dice, fabric: Fabric, earliest: int, longest: int) -> list[Map]:
    """None begins before `earliest` microseconds, and one that ends lasts `longest` at most."""
    inner = [link for link in fabric.links if not is_host(link[0])]
    faults = []
    link: Link | None = None
    for _ in range(dice.one_of(0, 0, 1, 1, 2, 3, 4, 6)):
        # Faults on one link make it flap, and overlap.
        if link is None or dice.chance(0.7):
            link = dice.choice(inner if inner and dice.chance(0.6) else fabric.links)
        if is_host(link[0]) and dice.chance(0.5):
            fault = {"host": link[0], **host_effect(dice, fabric.speeds[link])}
        else:
            fault = {"link": "-".join(link), **link_effect(dice, fabric.speeds[link])}
        start = earliest + dice.scale(1, 200) - 1
        end = start + dice.scale(longest // 400, longest)
        faults.append(fault | {"at": us(start), **dice.some(0.85, until=us(end))})
    return faults
