"""Articles in threads, kept as linked lists of siblings. After the news design of leynos/mxd.

That design leaves deletion open; here only an article without replies can be deleted.

BUG: "one-way" omits the `prev` link of a new article, and "stale-first-child" leaves a parent pointing
at a deleted reply.
"""

from dataclasses import dataclass, replace

import smtmc

IDS = range(smtmc.parameter("ARTICLES", 4))
BUG = smtmc.parameter("BUG", "none", ["none", "one-way", "stale-first-child"])


@dataclass(frozen=True)
class Article:
    parent: int | None = None
    prev: int | None = None
    next: int | None = None
    first_child: int | None = None


@dataclass(frozen=True)
class Category:
    """Article numbers are allocated in order and never reused."""

    articles: tuple[Article | None, ...] = (None,) * len(IDS)
    posted: int = 0

    def get_article(self, number: int) -> Article:
        article = self.articles[number]
        assert article is not None, f"article {number} does not exist"
        return article

    def store_article(self, number: int, article: Article | None) -> Category:
        return replace(self, articles=smtmc.updated(self.articles, number, article))

    def update_links(self, number: int | None, **links: int | None) -> Category:
        return (
            self if number is None else self.store_article(number, replace(self.get_article(number), **links))
        )


machine = smtmc.Machine(Category())


@machine.action(parent=[None, *IDS])
def post(category: Category, parent: int | None) -> Category | None:
    number = category.posted
    if number not in IDS or (parent is not None and category.articles[parent] is None):
        return None
    siblings = (
        index for index, article in enumerate(category.articles) if article and article.parent == parent
    )
    last = max(siblings, default=None)
    category = (
        category.update_links(parent, first_child=number)
        if last is None
        else category.update_links(last, next=number)
    )
    return replace(category, posted=number + 1).store_article(
        number, Article(parent, None if BUG == "one-way" else last)
    )


@machine.action(number=IDS)
def delete(category: Category, number: int) -> Category | None:
    article = category.articles[number]
    if article is None or article.first_child is not None:
        return None
    if article.prev is None and BUG != "stale-first-child":
        category = category.update_links(article.parent, first_child=article.next)
    category = category.update_links(article.prev, next=article.next).update_links(
        article.next, prev=article.prev
    )
    return category.store_article(number, None)


@machine.invariant
def links_exist(category: Category) -> bool:
    return all(
        link is None or category.articles[link] is not None
        for article in category.articles
        if article
        for link in (article.parent, article.prev, article.next, article.first_child)
    )


@machine.invariant
def links_agree(category: Category) -> bool:
    def has_consistent_links(number: int, article: Article) -> bool:
        before, after, child = (
            None if link is None else category.articles[link]
            for link in (article.prev, article.next, article.first_child)
        )
        return (
            (before is None or before.next == number)
            and (after is None or (after.prev, after.parent) == (number, article.parent))
            and (child is None or (child.prev, child.parent) == (None, number))
        )

    return all(
        has_consistent_links(number, article) for number, article in enumerate(category.articles) if article
    )


@machine.invariant
def no_cycles(category: Category) -> bool:
    """`parent` and `prev` point to older articles, `next` and `first_child` to newer ones."""
    return all(
        all(link is None or link < number for link in (article.parent, article.prev))
        and all(link is None or link > number for link in (article.next, article.first_child))
        for number, article in enumerate(category.articles)
        if article
    )


@machine.may_end
def emptied(category: Category) -> bool:
    return category.posted == len(IDS) and not any(category.articles)
