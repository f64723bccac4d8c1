// Light or dark, remembered for every page. A page runs this in its head, so that its first paint is right,
// and gives its button the id "theme". The window gets a "themechange" event whenever the colours may have changed.

{
  const KEY = "cleveragents-theme";
  const root = document.documentElement;
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => dispatchEvent(new Event("themechange"));

  const apply = (theme) => {
    if (theme === "light" || theme === "dark") root.dataset.theme = theme;
    else delete root.dataset.theme;
    announce();
  };
  // A browser can forbid storage, as in a mail client's preview. The choice then lasts as long as the page.
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
    }
  };
  const recall = () => withStorage((storage) => apply(storage.getItem(KEY)));

  recall();
  addEventListener("storage", recall);
  addEventListener("pageshow", ({ persisted }) => persisted && recall());
  systemDark.addEventListener("change", announce);
  addEventListener("click", ({ target }) => {
    if (!target.closest?.("#theme")) return;
    const system = systemDark.matches ? "dark" : "light";
    const theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    // Switching back to what the system shows means following the system again.
    apply(theme === system ? null : theme);
    withStorage((storage) => (theme === system ? storage.removeItem(KEY) : storage.setItem(KEY, theme)));
  });
}
