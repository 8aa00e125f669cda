// Fill the phone's drawer from the header, before the theme's script wires up both.
// A second copy in each page's HTML would add over a megabyte to the site.

for (const part of ["center", "end"]) {
  const drawer = document.querySelector(`.sidebar-header-items__${part}`);
  const items = `.navbar-header-items__${part} > :not(.navbar-persistent--container)`;
  for (const item of document.querySelectorAll(items)) drawer.append(item.cloneNode(true));

  // The drawer has room for the links under "More".
  for (const more of drawer.querySelectorAll(".bd-navbar-elements > .dropdown")) {
    for (const link of more.querySelectorAll("a")) {
      link.classList.remove("dropdown-item");
      link.parentElement.classList.add("nav-item");
      more.before(link.parentElement);
    }
    more.remove();
  }
  for (const name of ["id", "aria-controls", "aria-labelledby"]) {
    for (const element of drawer.querySelectorAll(`[${name}]`)) {
      element.setAttribute(name, `${element.getAttribute(name)}-2`);
    }
  }
}

// The theme leaves the sidebar's fold-out arrows without a name for screen readers.
for (const arrow of document.querySelectorAll(".bd-sidenav summary")) {
  arrow.ariaLabel = `Pages under ${arrow.closest("li").querySelector("a").textContent}`;
}
