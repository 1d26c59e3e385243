"""A blog and a shop."""

from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.db import models
from django.http import HttpRequest
from wagtail.fields import RichTextField
from wagtail.models import Page
from wagtail.snippets.models import register_snippet


@register_snippet
class Author(models.Model):
    name = models.CharField(max_length=80)

    def __str__(self) -> str:
        return str(self.name)


@register_snippet
class Category(models.Model):
    name = models.CharField(max_length=80)

    def __str__(self) -> str:
        return str(self.name)


class PageWithMenu(Page):
    class Meta:
        abstract = True

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        menu = self.get_site().root_page.get_children().live().in_menu()
        return {**super().get_context(request), "menu": menu}


class IndexPage(PageWithMenu):
    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        kind = ProductPage if self.slug == "products" else ArticlePage
        filters = {name: request.GET[name] for name in ("category", "author") if name in request.GET}
        items = kind.objects.child_of(self).live().filter(**filters).order_by("-id")
        return {**super().get_context(request), "items": Paginator(items, 10).get_page(request.GET.get("page"))}


class ArticlePage(PageWithMenu):
    author = models.ForeignKey(Author, models.PROTECT)
    category = models.ForeignKey(Category, models.PROTECT)
    body = RichTextField()

    content_panels = [*Page.content_panels, "author", "category", "body"]
    api_fields = ["author", "category", "body"]

    def thread(self) -> Any:
        return self.comment_set.select_related("user").order_by("-id")[:20]


class ProductPage(PageWithMenu):
    category = models.ForeignKey(Category, models.PROTECT)
    price = models.IntegerField()

    content_panels = [*Page.content_panels, "category", "price"]
    api_fields = ["category", "price"]


class Comment(models.Model):
    article = models.ForeignKey(ArticlePage, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    text = models.TextField()


class Order(models.Model):
    product = models.ForeignKey(ProductPage, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    note = models.TextField()
