"""Fills the site: 270 articles, of which the last 20 are for members, 120 products, 8 members and an admin."""

from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import connection, transaction
from shop.models import ArticlePage, Author, Category, Comment, IndexPage, Order, ProductPage
from wagtail.models import Page, Site


def add_index(parent: Page, title: str) -> Any:
    return parent.add_child(instance=IndexPage(title=title, show_in_menus=True))


def add_users() -> tuple[Group, list[User]]:
    password = make_password("only-for-this-example")
    User.objects.create(username="admin", password=password, is_superuser=True)
    users = [User.objects.create(username=f"user{n}", password=password) for n in range(1, 9)]
    group = Group.objects.create(name="Members")
    group.user_set.set(users)
    return group, users


@transaction.atomic
def seed() -> None:
    group, users = add_users()
    Author.objects.bulk_create(Author(name=f"Author {n}") for n in range(1, 31))
    Category.objects.bulk_create(Category(name=f"Category {n}") for n in range(1, 13))

    home = add_index(Page.get_first_root_node(), "Start")
    Site.objects.update(root_page=home)
    blog, shop, members = (add_index(home, title) for title in ("Blog", "Products", "Members"))
    members.view_restrictions.create(restriction_type="groups").groups.add(group)

    products = [ProductPage(title=f"Product {n}", category_id=1 + n % 12, price=10 + n) for n in range(1, 121)]
    for product in products:
        shop.add_child(instance=product)

    articles = []
    for n in range(1, 271):
        body = f'<p>{"lorem ipsum " * 60}<a linktype="page" id="{products[n % 120].id}">Buy it</a></p>'
        article = ArticlePage(title=f"Article {n}", author_id=1 + n % 30, category_id=1 + n % 12, body=body)
        articles.append((blog if n <= 250 else members).add_child(instance=article))

    comments = (Comment(article=articles[n % 250], user=users[n % 8], text="Well said.") for n in range(600))
    Comment.objects.bulk_create(comments)
    Order.objects.bulk_create(Order(product=products[n], user=users[n % 8], note="As a gift.") for n in range(80))
    connection.cursor().execute("ANALYZE")
