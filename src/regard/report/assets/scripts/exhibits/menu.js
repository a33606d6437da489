// The data and the menus of a page that extends inspect/exhibit.html.

import { element } from "../draw.js";

export const byId = (id) => document.getElementById(id);
export const data = JSON.parse(byId("data").textContent);

/** `choose` gets the index of a label. It may replace the menu, and the new one keeps the focus. */
export function menu(name, title, labels, chosen, choose) {
  const onchange = () => {
    choose(select.selectedIndex);
    document.querySelector(`select[name=${name}]`)?.focus();
  };
  const options = labels.map((label) => element("option", {}, label));
  const select = element("select", { name, onchange }, ...options);
  select.selectedIndex = chosen;
  return element("label", {}, title, select);
}

export const numbered = (count) => Array.from({ length: count }, (_, n) => String(n + 1));

/** A head counts from 0, and null is their mean. */
export function headMenu(heads, chosen, choose) {
  const labels = ["mean", ...numbered(heads)];
  return menu("head", "Head", labels, (chosen ?? -1) + 1, (n) => choose(n ? n - 1 : null));
}
