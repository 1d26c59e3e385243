"""What a member can do besides reading pages."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST

from .models import Comment, Order

for_members = login_required(login_url="wagtailcore_login")


def account(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return JsonResponse({}, status=401)
    groups = request.user.groups.order_by("id").values_list("name", flat=True)
    orders = request.user.order_set.order_by("-id").values("product_id", "note")[:10]
    return JsonResponse({"name": request.user.username, "groups": list(groups), "orders": list(orders)})


@for_members
@require_POST
def comment(request: HttpRequest) -> HttpResponse:
    Comment.objects.create(user=request.user, article_id=request.POST["article"], text=request.POST["text"])
    return HttpResponse(status=201)


@for_members
@require_POST
def order(request: HttpRequest) -> HttpResponse:
    Order.objects.create(user=request.user, product_id=request.POST["product"], note=request.POST["note"])
    return HttpResponse(status=201)
