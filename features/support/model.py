"""The contract at its plainest: lists and dicts, with no cache, storage or thought of speed."""

from dataclasses import dataclass, field


@dataclass
class Entry:
    id: str
    plan: str
    sequence: int
    question: str
    parent: str | None
    depends_on: list
    context: object
    said: dict
    successor: str | None = None
    outcome: tuple | None = None
    deleted: bool = False


@dataclass
class Model:
    entries: dict = field(default_factory=dict)

    def all(self, plan):
        return [entry for entry in self.entries.values() if entry.plan == plan]

    def live(self, plan):
        return [entry for entry in self.all(plan) if not entry.deleted]

    def exists(self, id):
        return id in self.entries and not self.entries[id].deleted

    def add(self, id, plan, question, parent, depends_on, context, said):
        self.entries[id] = Entry(id, plan, len(self.all(plan)), question, parent, depends_on, context, said)

    def path(self, id):
        if id is None:
            return []
        return [id] * self.exists(id) + self.path(self.entries[id].parent)

    def tree(self, plan):
        def children(parent):
            return [entry.id for entry in self.live(plan) if [*self.path(entry.id), None][1] == parent]

        order = children(None)
        for id in order:
            order.extend(children(id))
        return order

    def impact(self, id):
        reached, entries = {id}, self.all(self.entries[id].plan)
        for entry in entries:
            if reached & {entry.parent, *entry.depends_on}:
                reached.add(entry.id)
        return [e.id for e in entries if e.id in reached - {id} and not e.deleted and not e.successor]

    def basis(self, id):
        wanted, entries = {id}, self.all(self.entries[id].plan)
        for entry in reversed(entries):
            if entry.id in wanted:
                wanted |= {entry.parent, *entry.depends_on}
        return [entry.id for entry in entries if entry.id != id and entry.id in wanted and not entry.deleted]

    def may_supersede(self, id, successor):
        old, link = self.entries[id], successor
        while link not in (None, id):
            link = self.entries[link].successor
        return link is None and old.plan == self.entries[successor].plan and old.successor in (None, successor)

    def search(self, wanted, plan, kind, superseded):
        """A plain scan for the decisions that hold all the words."""

        def words(entry):
            said = entry.said
            texts = [entry.question, said["chosen_option"], said.get("rationale", "")]
            return " ".join(texts + said.get("alternatives_considered", [])).split()

        return [
            entry.id
            for entry in self.entries.values()
            if not entry.deleted and (superseded or not entry.successor) and set(wanted) <= set(words(entry))
            if plan in (None, entry.plan) and kind in (None, entry.said["decision_type"])
        ]

    def find(self, plan_id, decision_type, actor, failed):
        """A plain scan, newest first. Each entry happened after the one before."""
        return [
            entry
            for entry in reversed(self.entries.values())
            if not entry.deleted and plan_id in (None, entry.plan) and actor in (None, entry.said.get("actor"))
            if decision_type in (None, entry.said["decision_type"])
            if failed is None or (entry.outcome and entry.outcome[0] is (not failed))
        ]

    def containing(self, text):
        """A plain scan of every field and whole context, newest first. Each plan is one conversation."""
        found, has_seen = [], set()
        for entry in self.entries.values():
            said = {name: value for name, value in entry.said.items() if name != "decision_type"}
            if entry.deleted:
                continue
            is_new = entry.plan not in has_seen and any(text in message for message in entry.context or ())
            if is_new:
                has_seen.add(entry.plan)
            if is_new or text in repr([entry.question, *said.values(), entry.outcome]):
                found.insert(0, entry.id)
        return found

    def delete_plan(self, plan):
        self.entries = {id: entry for id, entry in self.entries.items() if entry.plan != plan}
