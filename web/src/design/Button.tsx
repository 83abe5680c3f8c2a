import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { type Role, useCan } from "../api/session";

interface Props extends ComponentProps<"button"> {
  look?: "plain" | "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
  busy?: boolean;
  /** Without this role the button is disabled, and says why. */
  needs?: Role;
}

export function Button({ look = "plain", icon, label, busy, needs = "view", children, disabled, ...rest }: Props) {
  const allowed = useCan(needs) || needs === "view";
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={`button ${look} ${children ? "" : "square"}`}
      aria-label={label}
      title={allowed ? label : `Your token lacks the role “${needs}”.`}
      disabled={disabled || busy || !allowed}
      {...rest}
    >
      {Icon && <Icon className={busy ? "spin" : undefined} />}
      {children}
    </button>
  );
}
